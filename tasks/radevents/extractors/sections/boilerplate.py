"""Tell reference and administrative text from what a report says of its patient.

A first classifier reads each sentence's words. A second weighs that score with the scores of the lines around it and
with the sentence's place in the report, since a pasted block is a run of lines. How often a text recurs is no feature:
real advice comes from macros too.
"""

from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from radevents.extractors.sections import ADMINISTRATIVE, CATEGORIES, ORDER_SECTIONS, REFERENCE, STATEMENT
from radevents.learn.classifier import Channel, Classifier
from radevents.learn.distinct import distinct_rows
from radevents.learn.ranges import holds_any
from radevents.learn.weights import load_weights, save_weights
from radevents.text.lexicon import Lexicon
from radevents.text.sentences import Sentences
from radevents.text.tokens import Gap, Tokens

CLASSES = (STATEMENT, REFERENCE, ADMINISTRATIVE)
# Taking real advice for reference text is the worst error, so reference text must be far likelier than not.
LOWEST_PROBABILITY = {REFERENCE: 0.7, ADMINISTRATIVE: 0.6}
LOWEST_ODDS_BY_WORDS = -1
FOLDS = 3
REACH = 4  # sentences to each side
STEM_LENGTH = 5


class Passages(NamedTuple):
    """The sentences of a batch, with what is known of their places."""

    tokens: Tokens
    sentences: Sentences
    categories: np.ndarray  # of each one's section
    follows_header: np.ndarray

    def take(self, which: np.ndarray) -> "Passages":
        """Some of the sentences."""
        sentences = Sentences(*(column[which] for column in self.sentences))
        return Passages(self.tokens, sentences, self.categories[which], self.follows_header[which])


class BoilerplateModel(NamedTuple):
    """The two classifiers, and the word classes that the first reads."""

    cues: Lexicon
    words: Classifier
    weights: np.ndarray  # [context feature, class]

    @classmethod
    def train(cls, cues: Lexicon, passages: Passages, labels: np.ndarray, groups: np.ndarray) -> Self:
        """A label is one of CLASSES, or None. Sentences of one group, such as a report, stay in one fold."""
        from sklearn.linear_model import LogisticRegression

        channels, is_known = _channels(cues, passages.tokens, passages.sentences), labels.astype(bool)

        def fit(is_used: np.ndarray) -> Classifier:
            which = np.flatnonzero(is_used)
            chosen = {name: channel.take(which) for name, channel in channels.items()}
            return Classifier.train(chosen, labels[which].tolist(), strength=3)

        # The second classifier must learn how far to trust the first on text that the first has not seen.
        words, folds = fit(is_known), groups % FOLDS
        odds = _log_odds(words, channels)
        for fold in range(FOLDS):
            if set(labels[is_known & (folds != fold)]) == set(words.labels):
                odds[folds == fold] = _log_odds(fit(is_known & (folds != fold)), channels)[folds == fold]
        context = _context(passages, odds, _has_cue(cues, channels, "category"))
        second = LogisticRegression(C=1, fit_intercept=False, solver="newton-cholesky")
        second.fit(context[is_known], labels[is_known])
        learned = second.coef_ if len(second.classes_) > 2 else np.vstack([0 * second.coef_, second.coef_])
        weights = np.zeros((context.shape[1], len(CLASSES)), np.float32)
        weights[0] = -50  # the constant feature, for a class that has no label
        weights[:, [CLASSES.index(name) for name in second.classes_]] = learned.T
        return cls(cues, words, weights)

    def probabilities(self, passages: Passages) -> np.ndarray:
        """As [sentence, class]."""
        tokens, sentences = passages.tokens, passages.sentences
        firsts, which = distinct_rows(tokens.column(sentences.firsts, sentences.ends))
        channels = _channels(self.cues, tokens, passages.take(firsts).sentences)
        by_words = _log_odds(self.words, channels)[which]
        probabilities = np.tile(np.eye(len(CLASSES))[CLASSES.index(STATEMENT)], (len(which), 1))
        # Most reports hold nothing that reads like boilerplate, and need no second look.
        reports = tokens.doc_index[sentences.firsts]
        rows = np.flatnonzero(np.isin(reports, reports[(by_words > LOWEST_ODDS_BY_WORDS).any(axis=1)]))
        if len(rows):
            passages, by_words = passages.take(rows), by_words[rows]
            context = _context(passages, by_words, _has_cue(self.cues, channels, "category")[which[rows]])
            scores = np.einsum("sf,fc->sc", context, self.weights)
            # Place alone makes nothing boilerplate: some sentence of the paragraph must also read like it.
            starts_paragraph = _starts_paragraph(passages)
            best = np.maximum.reduceat(by_words, np.flatnonzero(starts_paragraph))[np.cumsum(starts_paragraph) - 1]
            scores[:, 1:] = np.where(best > LOWEST_ODDS_BY_WORDS, scores[:, 1:], -np.inf)
            odds = np.exp(scores - scores.max(axis=1, keepdims=True))
            probabilities[rows] = odds / odds.sum(axis=1, keepdims=True)
            is_advice = self._is_quoted_advice(channels, which[rows], probabilities[rows], starts_paragraph)
            probabilities[rows[is_advice]] = np.eye(len(CLASSES))[CLASSES.index(STATEMENT)]
        return probabilities

    def _is_quoted_advice(
        self, channels: dict[str, Channel], which: np.ndarray, probabilities: np.ndarray, starts_paragraph: np.ndarray
    ) -> np.ndarray:
        """A run that goes on from a finding and gives a test and a time, with no size limit or key, is that finding's
        branch of a guideline: "In low-risk patients, CT at 3-6 months"."""
        is_reference = choose(probabilities) == CLASSES.index(REFERENCE)
        starts_run = starts_paragraph | (is_reference != np.roll(is_reference, 1))
        runs = np.cumsum(starts_run) - 1

        def run_holds(*names: str) -> np.ndarray:
            return np.bincount(runs, _has_cue(self.cues, channels, *names)[which])[runs] > 0

        is_timed = (
            run_holds("test") & run_holds("time") & ~run_holds("threshold", "key", "category", "caveat", "reader")
        )
        return is_reference & is_timed & ~starts_paragraph[starts_run][runs]

    def save(self, stem: Path) -> None:
        """Write both classifiers' weights."""
        self.words.save(stem)
        save_weights(stem.with_name(f"{stem.name}_context"), {"labels": CLASSES}, {"weights": self.weights})

    @classmethod
    def load(cls, cues: Lexicon, stem: Path) -> Self:
        """Read what `save` wrote."""
        return cls(cues, Classifier.load(stem), load_weights(stem.with_name(f"{stem.name}_context"))[1]["weights"])


def choose(probabilities: np.ndarray) -> np.ndarray:
    """Each sentence's place in CLASSES."""
    reference, administrative = (probabilities[:, CLASSES.index(name)] for name in (REFERENCE, ADMINISTRATIVE))
    is_reference = reference >= LOWEST_PROBABILITY[REFERENCE]
    is_administrative = reference + administrative >= LOWEST_PROBABILITY[ADMINISTRATIVE]
    is_administrative &= administrative > reference
    return np.select([is_reference, is_administrative], [CLASSES.index(REFERENCE), CLASSES.index(ADMINISTRATIVE)], 0)


def _channels(cues: Lexicon, tokens: Tokens, sentences: Sentences) -> dict[str, Channel]:
    firsts, ends = sentences.firsts, sentences.ends
    classes, lengths = cues.find(tokens)
    return {
        "words": Channel(tokens.ids, tokens.forms, firsts, ends, longest=2, weight=0.7),
        "stems": Channel(tokens.ids, tokens.stems(STEM_LENGTH), firsts, ends, weight=0.5),
        "cues": Channel(np.where(lengths > 0, classes, 0), cues.names, firsts, ends, longest=3),
    }


def _has_cue(cues: Lexicon, channels: dict[str, Channel], *names: str) -> np.ndarray:
    classes = channels["cues"]
    places = np.flatnonzero(np.array([name in names for name in cues.names])[classes.ids])
    return holds_any(places, classes.starts, classes.ends)


def _log_odds(words: Classifier, channels: dict[str, Channel]) -> np.ndarray:
    """Of reference and of administrative text, each against a statement."""
    scores = words.scores(channels)
    of = {
        name: scores[:, words.labels.index(name)] if name in words.labels else scores.min(axis=1) - 9
        for name in CLASSES
    }
    return np.stack([of[REFERENCE] - of[STATEMENT], of[ADMINISTRATIVE] - of[STATEMENT]], axis=1).clip(-9, 9)


def _starts_paragraph(passages: Passages) -> np.ndarray:
    tokens, leads = passages.tokens, passages.sentences.leads
    return (
        (np.diff(tokens.doc_index[leads], prepend=-1) != 0) | passages.follows_header | (tokens.gaps[leads] > Gap.LINE)
    )


def _context(passages: Passages, odds: np.ndarray, has_category: np.ndarray) -> np.ndarray:
    """As [sentence, feature]: its own odds, those of its neighbours in the paragraph, and its place."""
    tokens, sentences, categories, follows_header = passages
    gaps, count = tokens.gaps[sentences.leads], len(odds)
    at, doc_index = np.arange(count), tokens.doc_index[sentences.firsts]
    # Each of these is bounded, so that no neighbour can outweigh a sentence's own words.
    leaning = 1 / (1 + np.exp(-odds / 2 - 0.5))
    totals = np.vstack([np.zeros((1, 2)), np.cumsum(leaning, axis=0, dtype=float)])

    def run_bounds(starts_run: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        bounds, run = np.append(np.flatnonzero(starts_run), count), np.cumsum(starts_run) - 1
        return bounds[run], bounds[run + 1]

    def mean(first: np.ndarray, end: np.ndarray) -> list[np.ndarray]:
        return [*((totals[end] - totals[first]) / np.maximum(end - first, 1)[:, None]).T, end == first]

    starts_report, starts_paragraph = np.diff(doc_index, prepend=-1) != 0, _starts_paragraph(passages)
    (top, bottom), (report_top, report_bottom) = run_bounds(starts_paragraph), run_bounds(starts_report)
    line_top, _ = run_bounds(starts_paragraph | (gaps == Gap.LINE))
    # A key lists its categories one after another, while a report's own category stands alone.
    is_beside_category = (np.roll(has_category, 1) & (at > top)) | (np.roll(has_category, -1) & (at + 1 < bottom))
    is_order = np.isin(categories, [CATEGORIES.index(name) for name in ORDER_SECTIONS])
    is_findings = categories == CATEGORIES.index("findings")
    is_closing = ~is_order & ~is_findings
    columns = [
        np.ones(count),
        *(odds.T / 3),
        *leaning.T,
        *mean(np.maximum(at - 1, top), at),
        *mean(at + 1, np.minimum(at + 2, bottom)),
        *mean(np.maximum(at - REACH, top), at)[:2],
        *mean(at + 1, np.minimum(at + 1 + REACH, bottom))[:2],
        *mean(top, np.minimum(top + 1, at))[:2],
        *mean(line_top, np.minimum(line_top + 1, at))[:2],
        *mean(np.maximum(top - 1, report_top), top),
        tokens.equal_to(":")[sentences.ends - 1] * mean(at + 1, np.minimum(at + 3, bottom))[0],  # a block's title
        *(has_category, has_category & is_beside_category),
        *(is_order, is_closing, is_closing & follows_header[line_top], is_closing & follows_header[top]),
        *(bottom == report_bottom, sentences.markers > 0, gaps >= Gap.LINE),
    ]
    return np.stack(columns, axis=1, dtype=np.float32)
