"""The one path from sentences to trees and mentions. Publishing, `assess`, evaluation and training all take it."""

from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from radevents.extractors.batch import Batch, Ranges
from radevents.extractors.events.analysis import Analysis
from radevents.extractors.events.changes import read_changes
from radevents.extractors.events.concepts import Concepts
from radevents.extractors.events.context import Context
from radevents.extractors.events.forest import Forest, SentenceFeatures, TreeModel
from radevents.extractors.events.lexicons import Lexicons
from radevents.extractors.events.mentions import Mentions
from radevents.extractors.events.rules import read_rules
from radevents.extractors.events.scopes import Scopes
from radevents.learn.classifier import Classifier
from radevents.learn.ranges import holds_any, spread
from radevents.text.lexicon import Lexicon
from radevents.text.tokens import Tokens

AMOUNT_REACH = 3  # words, as rules.toml says


class Parse(NamedTuple):
    """Some English sentences as they were read."""

    analysis: Analysis
    changes: np.ndarray  # of each event
    mentions: Mentions


class Reader:
    """Holds the word lists and the tree models of a folder. The models are loaded when first used."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.lexicons = folder, Lexicons(folder)
        self.concepts = Concepts(folder, self.lexicons)
        self.rules, other_senses = read_rules(folder / "rules.toml")
        placeholders = self.lexicons.source["placeholders"]["phrases"]
        self.other_senses = Lexicon({**other_senses, "always": f"{other_senses['always']} {placeholders}"})

    @cached_property
    def trees(self) -> TreeModel:
        """The tagger and the parser."""
        return TreeModel.load(self.folder)

    @cached_property
    def changes(self) -> Classifier:
        """The classifier of a Cos's attribute."""
        return Classifier.load(self.folder / "changes")

    @property
    def vocabulary(self) -> list[str]:
        """Every word that is read by a list. Those of the models are not among them, as they see all numbers alike."""
        lexicons, concepts = self.lexicons, self.concepts
        phrases = [lexicons.phrases, *lexicons.cues.values(), self.other_senses, concepts.own_english, concepts.swedish]
        return [*concepts.spelling.known, *concepts.canonical, *(word for part in phrases for word in part.vocabulary)]

    def features(self, tokens: Tokens, sentences: Ranges, guide: TreeModel | None = None) -> SentenceFeatures:
        """What the tree models see of some sentences, in plain spelling."""
        plain = tokens.respelled(self.concepts.spelling.of_words(tokens.lower))
        return SentenceFeatures(plain, sentences, self.lexicons, guide)

    def parse(
        self,
        tokens: Tokens,
        sentences: Ranges,
        context: Context,
        *,
        spans: Ranges | None = None,
        entities: tuple[Ranges, np.ndarray] | None = None,
        forest: Forest | None = None,
    ) -> Parse:
        """The mentions are the events, or else these spans. Gold entities or trees take the place of the models'."""
        features = self.features(tokens, sentences)
        forest = forest or self.trees.link(features, *(entities or self._tag(tokens, features)))
        analysis = Analysis(features, forest, self.changes)
        changes, scopes = (
            read_changes(analysis, self.rules),
            Scopes(features.tokens, sentences, self.lexicons.cues["en"]),
        )
        return Parse(analysis, changes, Mentions.in_trees(scopes, context, analysis, changes, spans))

    def mentions_at(self, batch: Batch, spans: Ranges, language: str) -> Mentions:
        """Spans that someone else marked. One that touches an event is described exactly as that event is."""
        holders = np.unique(np.maximum(batch.sentence_at(spans.firsts), 0))[: len(batch.sentences.firsts)]
        sentences, context = batch.sentences.take(holders), Context.read(batch, self.lexicons).take(holders)
        if language == "en":
            return self.parse(batch.tokens, sentences, context, spans=spans).mentions
        return Mentions(Scopes(batch.tokens, sentences, self.lexicons.cues[language]), context, spans)

    def _tag(self, written: Tokens, features: SentenceFeatures) -> tuple[Ranges, np.ndarray]:
        """A site's terms are always findings, and a word in another sense never is."""
        labels, site_terms = self.trees.tagger.labels, self.concepts.own_english
        begins, goes_on, outside = (labels.index(tag) if tag in labels else -1 for tag in ("B-Attr", "I-Attr", "O"))
        fixed = np.where(self._in_other_sense(features), outside, -1)
        if len(site_terms.names) > 1:
            terms, lengths = site_terms.find(written, features.breaks)
            fixed = np.select([lengths > 0, terms > 0], [begins, goes_on], fixed)
        return self.trees.tag(features, fixed)

    def _in_other_sense(self, features: SentenceFeatures) -> np.ndarray:
        kinds, lengths = self.other_senses.find(features.tokens, features.breaks)
        always, amount, amount_word = map(self.other_senses.names.index, ("always", "amounts", "amount_words"))
        is_other = kinds == always
        firsts = ((kinds == amount) & (lengths > 0)).nonzero()[0]
        ends = firsts + lengths[firsts]
        start, stop = features.sentences.take(features.sentences.firsts.searchsorted(firsts, "right") - 1)
        amount_words = (kinds == amount_word).nonzero()[0]
        reach = np.maximum(start, firsts - AMOUNT_REACH), np.minimum(stop, ends + AMOUNT_REACH)
        is_amount = holds_any(amount_words, reach[0], reach[1])
        is_other[spread(firsts[is_amount], ends[is_amount])[0]] = True
        return is_other
