"""Decide the certainty, temporality and experiencer of mentions.

This is the only place that does, for the tables, for `assess` and for evaluation. Three classifiers see the cues on
each side of a mention and its place in the tree. Then come the named rules that a site's labels have not contradicted.
"""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from radevents.extractors.batch import Ranges
from radevents.extractors.events.mentions import Mentions
from radevents.extractors.events.rules import SCALES, Rule
from radevents.learn.classifier import Channel, Classifier, softmax
from radevents.text.tokens import Tokens

LEVELS = SCALES["certainty"]
POSSIBLE, UNLIKELY, ABSENT = map(LEVELS.index, ("possibly_positive", "probably_negative", "certainly_negative"))
NEGATING = ("no", "not", "not_seen")
TRAILING = ("not_seen", "not_excluded", "resolved", "question_mark", "unlikely", "less_likely", "zero")
# The classes of cue that can stand behind each level.
DECIDING = {
    "probably_positive": ("probable", "suggests"),
    "possibly_positive": (
        *("possible", "differential", "not_excluded", "cannot_exclude"),
        *("versus", "plus_minus", "question_mark"),
    ),
    "possibly_negative": ("less_likely", "rather_than"),
    "probably_negative": ("no_definite", "unlikely", "definite"),
    "certainly_negative": (*NEGATING, "resolved", "resolution_of", "zero"),
}
SPECULATING = tuple(
    name
    for level, names in DECIDING.items()
    if level != "certainly_negative"
    for name in names
    if name not in ("definite", "rather_than")
)
# A rule is set aside when this many of a site's labels contradict it, and this share of those that it speaks of.
FEWEST_CONTRADICTIONS, LEAST_SHARE_CONTRADICTED = 3, 0.1


class Assessment(NamedTuple):
    """For each mention, its place on each of the SCALES."""

    certainty: np.ndarray
    temporality: np.ndarray
    experiencer: np.ndarray

    def in_words(self) -> dict[str, pa.Array]:
        """As the columns of a table."""
        return {name: pa.array(SCALES[name]).take(places) for name, places in self._asdict().items()}


class Assessor:
    """The certainty model of one language."""

    def __init__(self, folder: Path, language: str, rules: Sequence[Rule]) -> None:
        self.classifier = Classifier.load(folder / f"certainty_{language}")
        set_aside = json.loads((folder / f"rules_set_aside_{language}.json").read_text(encoding="utf-8"))
        self.rules = [rule for rule in rules if rule.column in SCALES and rule.name not in set_aside]

    def probabilities(self, mentions: Mentions) -> dict[str, np.ndarray]:
        """For each scale, as [mention, place on it]. Where a rule overrules the classifier, its answer has 1."""
        scores, labels = self.classifier.scores(mentions.channels()), self.classifier.labels
        chances = {name: softmax(scores[:, list(map(labels.index, scale))]) for name, scale in SCALES.items()}
        answers = {name: table.argmax(axis=1) for name, table in chances.items()}
        for rule in self.rules:
            so_far, table = answers[rule.column], chances[rule.column]
            overruled = np.flatnonzero(rule.applies(mentions.conditions, so_far) & (so_far != rule.answer))
            so_far[overruled], table[overruled] = rule.answer, np.arange(table.shape[1]) == rule.answer
        return chances

    def assess(self, mentions: Mentions) -> Assessment:
        """The most probable answers."""
        return Assessment(**{name: table.argmax(axis=1) for name, table in self.probabilities(mentions).items()})


def train_assessor(
    folder: Path, language: str, channels: Mapping[str, Channel], gold: Assessment, set_aside: Sequence[str]
) -> None:
    """A gold place below 0 teaches nothing on its scale."""
    classifiers = []
    for (name, scale), places in zip(SCALES.items(), gold, strict=True):
        unseen = ("time",) if name == "certainty" else ("certainty", "cue")
        seen = {channel: features for channel, features in channels.items() if channel not in unseen}
        classifiers.append(Classifier.train(seen, np.array([*scale, None])[places].tolist(), strength=0.2))
    Classifier.side_by_side(classifiers).save(folder / f"certainty_{language}")
    (folder / f"rules_set_aside_{language}.json").write_text(json.dumps(list(set_aside)), encoding="utf-8")


def contradicted_rules(rules: Sequence[Rule], mentions: Mentions, gold: Assessment) -> list[str]:
    """The names of the rules that would overwrite what these labels teach."""
    names = []
    for rule in (rule for rule in rules if rule.column in SCALES):
        labelled = getattr(gold, rule.column)
        spoken_of = labelled[(labelled >= 0) & rule.applies(mentions.conditions, np.maximum(labelled, 0))]
        if (spoken_of != rule.answer).sum() >= max(FEWEST_CONTRADICTIONS, LEAST_SHARE_CONTRADICTED * len(spoken_of)):
            names.append(rule.name)
    return names


def deciding_cues(mentions: Mentions, levels: np.ndarray) -> Ranges:
    """The nearest cue in the sentence that fits the level, else the nearest that speculates or negates at all.

    The range is empty for a plain statement.
    """
    scopes, spans, traits = mentions.scopes, mentions.spans, mentions.traits
    places, all_cues = np.full(len(levels), -1), scopes.places
    for level, names in DECIDING.items():
        fallbacks = (("or",),) * (level == "possibly_positive") + (SPECULATING, NEGATING)
        which = np.flatnonzero(levels == LEVELS.index(level))
        for classes in (names, *fallbacks):
            if not len(which := which[places[which] < 0]):
                break
            fitting = all_cues[scopes.cues.among(scopes.classes[all_cues], classes)]
            cues = np.concatenate([[-1], fitting, [len(scopes.classes)]])
            at = np.searchsorted(cues, spans.firsts[which])
            before, after = cues[at - 1], cues[at]
            has_before, has_after = before >= traits["l.limit"][which], after < traits["r.limit"][which]
            # Most cues stand before their mention, and one after it is often the next mention's.
            trails = scopes.cues.among(scopes.classes[after % len(scopes.classes)], TRAILING)
            is_nearer = after - spans.ends[which] < spans.firsts[which] - before
            is_after = has_after & (~has_before | (trails & is_nearer))
            places[which] = np.where(is_after, after, np.where(has_before, before, -1))
    has_cue = places >= 0
    return Ranges(places * has_cue, (places + scopes.lengths[places]) * has_cue)


def words_of(tokens: Tokens, spans: Ranges) -> pa.Array:
    """The text of each span, and NULL for an empty one."""
    has_words = spans.ends > spans.firsts
    words = tokens.column(*spans.take(has_words))
    return words.take(pa.array(has_words.cumsum() - 1, mask=~has_words))
