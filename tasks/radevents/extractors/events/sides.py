"""Find the words that name a side, and give each event of a tree its side.

A side is a place in SIDES, from 1, so that the bitwise union of left and right is bilateral. 0 is no side.
"""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from radevents.extractors.batch import Batch
from radevents.extractors.events import SIDES
from radevents.extractors.events.analysis import Analysis
from radevents.extractors.events.attributes import is_alternative
from radevents.extractors.events.tuples import REF
from radevents.learn.word_tables import WordTable
from radevents.text.lexicon import Lexicon
from radevents.text.tokens import Gap, Shape, Tokens

BILATERAL = SIDES.index("bilateral") + 1
# NumPy compares its numbers with plain ones a hundred times faster than with the members of an enumeration.
NO_GAP, LINE, LOWER = map(int, (Gap.NONE, Gap.LINE, Shape.LOWER))
GRADE = r"(?i:trace|tiny|small|mild|moderate|large|severe|grade\ \w+)"
# Where a side labels a part of a field's value.
LABEL = re.compile(
    rf"""\b (?:[^\W\d]+\ )? [^\W\d]+ (?= \ ?[:=] | \ \ ?[-\u2013]\  )  # "Right: small"
    | \b {GRADE} \ on\ (?:the\ )? \w+  # "Small on the right"
    | \b [^\W\d]+ (?= \.?\ {GRADE} \ ?(?:[.;,/]|$) )  # "Right small"
    | ^\W* [A-Z][^\W\d]*  # at the start of a line
    """,
    re.M | re.X,
)
LEVEL_NUMBERS = ("1", "2", "3", "4", "5")  # of the lumbar spine


class Sides:
    """The words, phrases and letters that name a side."""

    def __init__(self, lexicon: Mapping[str, Any]) -> None:
        self.words = WordTable({word: n for n, side in enumerate(SIDES, 1) for word in lexicon["sides"][side].split()})
        self.phrases = Lexicon({name: lexicon["side_phrases"][name] for name in ("none", *SIDES)})
        letters = self.of_letters = lexicon["side_letters"]["sides"]
        self.letters = WordTable({letter: SIDES.index(side) + 1 for letter, side in letters.items()})
        self.titles, self.before_litres, self.after_litres = (
            set(lexicon["side_letters"][name].split()) for name in ("titles", "before_litres", "after_litres")
        )

    def of_tokens(self, tokens: Tokens) -> np.ndarray:
        """The side that each token names."""
        phrases = self.phrases.find(tokens)[0]
        sides = np.where(phrases > 0, phrases - 1, tokens.values_in(self.words))
        letters = tokens.values_in(self.letters)
        for at in np.flatnonzero((letters > 0) & (phrases == 0)).tolist():
            sides[at] = letters[at] * self._is_side_letter(tokens, at)
        return sides

    def of_texts(self, texts: Sequence[str]) -> np.ndarray:
        """The side that each of some short texts names, such as headings."""
        tokens, sides = Tokens(texts), np.zeros(len(texts), np.int64)
        np.bitwise_or.at(sides, tokens.doc_index, self.of_tokens(tokens))
        return sides

    def of_headings(self, batch: Batch) -> np.ndarray:
        """For each sentence the one side that its heading names, as "LEFT KIDNEY" does."""
        headings = batch.coded(batch.tables["sentences"], "heading")
        sides = self.of_texts([heading or "" for heading in headings.values])
        return np.where(sides == BILATERAL, 0, sides)[headings.codes]

    def of_labels(self, values: Sequence[str]) -> np.ndarray:
        """For some fields' values the sides that label their parts, as in "R: small, L: moderate"."""
        return self.of_texts([", ".join(LABEL.findall(value)) for value in values])

    def _is_side_letter(self, tokens: Tokens, at: int) -> bool:
        """True of "R hip", "R. hip" and "(R) hip", and not of "2 L of oxygen", "L4", "R/O" or "Dr. R. Lee"."""
        if tokens.shapes[at] == LOWER:
            return False
        (before, earlier), (after, later) = _words_beside(tokens, at, -1), _words_beside(tokens, at, 1)
        is_attached = tokens.gaps[at] == NO_GAP
        is_initial = before in self.titles or (before == "." and (earlier in self.titles or len(earlier) == 1))
        if is_initial or (is_attached and before in ("/", "-", ".")):
            return False
        if after and after not in ",;:)" and tokens.gaps[at + 1] == NO_GAP:
            # An initial that opens a sentence has been split off it, as the marker of a list is.
            is_before_word = later.isalpha() and (before in ("", ".") or tokens.shapes[at + 2] == LOWER)
            return after == "." and (before in ("the", "on") or is_before_word)
        if tokens.lower[tokens.ids[at]] != "l":
            return not (before[:1].isdigit() and is_attached)  # station 4R
        is_litres = is_attached or not after or after in self.after_litres or earlier in self.before_litres
        is_volume = before[:1].isdigit() and (is_litres or "." in before)
        is_level = after in LEVEL_NUMBERS and not later[:1].isalnum()  # "L 2", but not "L 2 cm"
        return not (is_volume or is_level)

    def _of_entities(self, analysis: Analysis) -> np.ndarray:
        """The side in each entity's words, or in a word beside it that the tagger left out, as in "radius (L)"."""
        tokens, (firsts, ends) = analysis.tokens, analysis.forest.spans
        sides = self.of_tokens(tokens)
        of_entities, words = analysis.over_entities(np.bitwise_or, sides), np.flatnonzero(sides)
        if not len(firsts):
            return of_entities
        opens_clause = tokens.equal_to(".") | (tokens.gaps >= LINE)
        letters = words[(tokens.ends[words] - tokens.starts[words] == 1) & (words + 1 < len(tokens))]
        opens_clause[letters + 1] = tokens.gaps[letters + 1] >= LINE  # the stop of "R. kidney" ends nothing
        clauses = opens_clause.cumsum(dtype=np.int32)
        following = np.searchsorted(firsts, words, "right")
        after, before = np.minimum(following, len(firsts) - 1), np.maximum(following - 1, 0)
        is_left_out = (following == 0) | (ends[before] <= words)
        to_next, from_last = firsts[after] - words, words - ends[before]
        leads = is_left_out & (to_next > 0) & (to_next <= 2) & (clauses[firsts[after]] == clauses[words])
        trails = (
            is_left_out & ~leads & (from_last >= 0) & (from_last <= 2) & (clauses[firsts[before]] == clauses[words])
        )
        np.bitwise_or.at(of_entities, np.where(leads, after, before)[leads | trails], sides[words[leads | trails]])
        return of_entities

    def of_events(self, analysis: Analysis) -> np.ndarray:
        """The side of each event: that of its own words, else one that it shares with a neighbour."""
        forest, tuples = analysis.forest, analysis.tuples
        of_entities = self._of_entities(analysis) * (forest.types != REF)
        # "The lungs are clear bilaterally, without effusion" gives the effusion no side.
        is_kept = np.zeros(len(forest.types), bool)
        is_kept[analysis.members(of_entities == BILATERAL)[0]] = True
        sides = analysis.gathered(np.bitwise_or, of_entities, is_kept)

        # "Left basal atelectasis or consolidation" are two names for one place.
        shares = is_alternative(np.append(analysis.coordination, 0)[tuples.coordinators])
        shares &= analysis.is_attr & (tuples.negations < 0)
        shared = np.zeros(len(forest.types) + 1, sides.dtype)
        np.bitwise_or.at(shared, tuples.coordinators[shares], sides[shares])
        return np.where(shares & (sides == 0), shared[tuples.coordinators], sides)


def _words_beside(tokens: Tokens, at: int, step: int) -> list[str]:
    """The two words before or after a token, nearest first and in lower case. Past the end of its line they are ""."""
    words = ["", ""]
    for number, place in enumerate((at + step, at + 2 * step)):
        if not 0 <= place < len(tokens) or tokens.gaps[max(place, place - step)] >= LINE:
            break
        words[number] = tokens.lower[tokens.ids[place]]
    return words
