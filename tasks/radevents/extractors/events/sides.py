"""Find the words that name a side, and give each event of a tree its side.

A side is a place in SIDES, from 1, so that the bitwise union of left and right is bilateral. 0 is no side.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from radevents.extractors.batch import Batch
from radevents.extractors.events import SIDES
from radevents.extractors.events.analysis import Analysis
from radevents.extractors.events.attributes import ALTERNATIVES
from radevents.extractors.events.tuples import ATTR, REF
from radevents.text.lexicon import Lexicon
from radevents.text.tokens import Gap, Shape, Tokens

BILATERAL = SIDES.index("bilateral") + 1
FARTHEST = 6  # entities between a finding and a side that the parser gave to none


class Sides:
    """The words, phrases and letters that name a side."""

    def __init__(self, lexicon: Mapping[str, Any]) -> None:
        self.words = {word: n for n, side in enumerate(SIDES, 1) for word in lexicon["sides"][side].split()}
        self.phrases = Lexicon({name: lexicon["side_phrases"][name] for name in ("none", *SIDES)})
        self.letters = {letter: SIDES.index(side) + 1 for letter, side in lexicon["side_letters"]["sides"].items()}
        self.before_initial = set(lexicon["side_letters"]["not_after"].split())

    def of_tokens(self, tokens: Tokens) -> np.ndarray:
        """The side that each token names."""
        phrases = self.phrases.find(tokens)[0]
        sides = np.where(phrases > 0, phrases - 1, tokens.look_up(self.words))
        letters = tokens.look_up(self.letters)
        for at in np.flatnonzero((letters > 0) & (phrases == 0)).tolist():
            sides[at] = letters[at] * self._is_side_letter(tokens, at)
        return sides

    def of_texts(self, texts: Sequence[str]) -> np.ndarray:
        """The side that each of some short texts names, such as headings."""
        tokens, sides = Tokens(texts), np.zeros(len(texts), np.int64)
        np.bitwise_or.at(sides, tokens.doc_index, self.of_tokens(tokens))
        return sides

    def add_from_headings(self, batch: Batch, events: pa.Table) -> pa.Table:
        """A finding with no side of its own takes its heading's, as under "LEFT KIDNEY". A diagnosis takes none."""
        headings = batch.tables["sentences"]["heading"].fill_null("").combine_chunks().dictionary_encode()
        sides = self.of_texts(headings.dictionary.to_pylist())[headings.indices.to_numpy()[batch.sentence_rows(events)]]
        takes = pc.and_(events["attr"].is_valid(), pc.not_equal(events["kind"], "diagnosis")).to_numpy()
        given = pa.array(SIDES).take(pa.array(sides - 1, mask=~takes | (sides == 0) | (sides == BILATERAL)))
        column = pc.coalesce(events["laterality"], given)
        return events.set_column(events.column_names.index("laterality"), "laterality", column)

    def _is_side_letter(self, tokens: Tokens, at: int) -> bool:
        """True of "R hip", and not of "2 L of oxygen", "L4", "L-spine", "R/O" or "Dr. R. Lee"."""
        before = tokens.lower[tokens.ids[at - 1]] if tokens.gaps[at] < Gap.LINE else ""
        is_last = at + 1 == len(tokens) or tokens.gaps[at + 1] >= Gap.LINE
        after = "" if is_last else tokens.lower[tokens.ids[at + 1]]
        is_joined = not is_last and tokens.gaps[at + 1] == Gap.NONE and after not in ",;:)"
        is_joined &= after != "." or before not in ("the", "on")
        is_volume = before[:1].isdigit() and (tokens.gaps[at] == Gap.NONE or after in ("of", "o", "nc", "oxygen", ""))
        is_level = tokens.lower[tokens.ids[at]] == "l" and after in ("1", "2", "3", "4", "5")  # "L 2", but not "L 2 cm"
        is_level &= at + 2 >= len(tokens) or tokens.shapes[at + 2] == Shape.SYMBOL
        return tokens.shapes[at] != Shape.LOWER and not (
            is_joined or is_volume or is_level or before in self.before_initial
        )

    def _of_entities(self, analysis: Analysis) -> np.ndarray:
        """The side in each entity's words, or in a word beside it that the tagger left out, as in "radius (L)"."""
        tokens, (firsts, ends) = analysis.tokens, analysis.forest.spans
        sides = self.of_tokens(tokens)
        of_entities, words = analysis.over_entities(np.bitwise_or, sides), np.flatnonzero(sides)
        if not len(firsts):
            return of_entities
        clauses = np.cumsum(tokens.equal_to(".") | (tokens.gaps >= Gap.LINE))
        following = np.searchsorted(firsts, words, "right")
        after, before = np.minimum(following, len(firsts) - 1), np.maximum(following - 1, 0)
        is_left_out = (following == 0) | (ends[before] <= words)
        leads = is_left_out & np.isin(firsts[after] - words, (1, 2)) & (clauses[firsts[after]] == clauses[words])
        trails = (
            is_left_out
            & ~leads
            & np.isin(words - ends[before], (0, 1, 2))
            & (clauses[firsts[before]] == clauses[words])
        )
        np.bitwise_or.at(of_entities, np.where(leads, after, before)[leads | trails], sides[words[leads | trails]])
        return of_entities

    def of_events(self, analysis: Analysis) -> np.ndarray:
        """The side of each event: that of its own words, else one that it shares with a neighbour."""
        forest, tuples = analysis.forest, analysis.tuples
        of_entities = self._of_entities(analysis) * (forest.types != REF)
        sides = analysis.over_events(np.bitwise_or, of_entities)
        is_finding = forest.types[tuples.anchors] == ATTR
        # A diagnosis takes no side that was not given to it.
        lacking = np.flatnonzero(is_finding & (sides == 0) & (tuples.dheads < 0))

        is_taken = forest.types == ATTR
        is_taken[tuples.members[is_finding[tuples.member_events]]] = True
        # "The lungs are clear bilaterally, without effusion" gives the effusion no side.
        is_taken[tuples.members[of_entities[tuples.members] == BILATERAL]] = True
        loose = np.flatnonzero((of_entities != 0) & ~is_taken)
        if len(loose) and len(lacking):
            anchors = tuples.anchors[lacking]
            after = np.searchsorted(anchors, loose)
            options = np.stack([np.maximum(after - 1, 0), np.minimum(after, len(anchors) - 1)])
            is_beside = forest.sentences[anchors[options]] == forest.sentences[loose]
            gaps = np.where(is_beside, abs(anchors[options] - loose), FARTHEST + 1)
            nearest = lacking[options[gaps.argmin(axis=0), np.arange(len(loose))]]
            is_given = gaps.min(axis=0) <= FARTHEST
            np.bitwise_or.at(sides, nearest[is_given], of_entities[loose[is_given]])

        # "Left basal atelectasis or consolidation" are two names for one place.
        is_alternative = np.isin(np.append(analysis.coordination, 0)[tuples.coordinators], ALTERNATIVES)
        is_alternative &= is_finding & (tuples.negations < 0)
        shared = np.zeros(len(forest.types) + 1, sides.dtype)
        np.bitwise_or.at(shared, tuples.coordinators[is_alternative], sides[is_alternative])
        return np.where(is_alternative & (sides == 0), shared[tuples.coordinators], sides)
