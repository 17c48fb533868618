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

    def features(self, tokens: Tokens, sentences: Ranges, guide: TreeModel | None = None) -> SentenceFeatures:
        """What the tree models see of some sentences, in plain spelling."""
        return SentenceFeatures(tokens.respelled(self.concepts.spelling.plain), sentences, self.lexicons, guide)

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
        for first in np.flatnonzero((kinds == amount) & (lengths > 0)).tolist():
            sentence, end = np.searchsorted(features.sentences.firsts, first, "right") - 1, first + int(lengths[first])
            start, stop = (int(edges[sentence]) for edges in features.sentences)
            is_other[first:end] = amount_word in kinds[max(start, first - AMOUNT_REACH) : min(stop, end + AMOUNT_REACH)]
        return is_other
