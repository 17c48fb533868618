"""Fill the measurements table, and give each event its size.

Only sentences with a sign of a measurement are read. measures.py reads them, and owners.py finds the event that each
measurement belongs to.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from radevents.extractors.batch import Batch
from radevents.extractors.events import MEASUREMENTS
from radevents.extractors.events.lengths import FRACTION_SIGNS
from radevents.extractors.events.measures import SIZE, Measures
from radevents.extractors.events.owners import NONE, Owners
from radevents.extractors.events.passages import Passages
from radevents.extractors.events.readings import Events, take
from radevents.extractors.sections import BOILERPLATE, TABLE_HEADER, TABLE_ROW
from radevents.learn.ranges import of_previous
from radevents.learn.word_tables import WordTable
from radevents.text.tokens import Shape

SIGN_REACH = 3  # a sign is among so many first tokens of its measurement, as measures.toml says
NUMBER, UNIT, MARK = 1, 2, 4  # bits of a token. Each key of [signs] has one of the higher bits.


class Sizes:
    """Finds the measurements of a batch, and the event that each belongs to."""

    def __init__(self, source: Mapping[str, Any], words: Mapping[str, str], concepts: Sequence[str | None]) -> None:
        self.measures, self.worth_reading = Measures(source), source["owners"]["worth_reading"]
        self.owners = Owners(source["owners"], self.measures, words, concepts)
        self.quantities = pa.array(self.measures.quantities)
        self.bits = {name: 2 * MARK << n for n, name in enumerate(source["signs"])}
        signs = dict.fromkeys([*source["number_words"], *FRACTION_SIGNS], NUMBER)
        signs |= {unit + ending: UNIT for unit in source["millimetres"] for ending in ("", "s", "x", "sx")}
        for name, listed in source["signs"].items():
            for sign in listed.split():
                signs[sign] = signs.get(sign, 0) | self.bits[name] | (0 if sign.isalpha() else MARK)
        self.signs = WordTable(signs)

    def read(self, batch: Batch, events: Events, values: pa.Array) -> tuple[np.ndarray, pa.Table]:
        """Each event's size or 0, and the measurements. The events come with the words of their values."""
        chosen, passages, search_from = self._passages(batch)
        if not len(chosen):
            return np.zeros(len(values)), MEASUREMENTS.empty
        sentences = batch.tables["sentences"]
        measured = self.measures.read(passages, search_from, _headers(batch, chosen))
        shifts = passages.starts - batch.tokens.starts[batch.sentences.firsts[chosen]]

        passage_of = np.full(len(sentences), NONE)
        passage_of[chosen] = np.arange(len(chosen))
        rows = (passage_of[events.sentence] != NONE).nonzero()[0]
        beside = take(events, rows)
        shift = shifts[passage_of[beside.sentence]]
        spans = batch.tokens.starts[beside.first] + shift, batch.tokens.ends[beside.end - 1] + shift
        owners = np.append(rows, NONE)[self.owners.of(passages, measured, beside, spans, values.take(rows))]

        sizes, is_size = np.zeros(len(values)), (measured.quantities == SIZE) & (owners != NONE)
        np.maximum.at(sizes, owners[is_size], measured.values[is_size])
        in_sentence = pa.array(chosen[measured.sentences])
        columns = {
            **{name: sentences[name].take(in_sentence) for name in ("report_key", "sentence_no")},
            "event_no": pa.array(np.append(events.event_no, 0)[owners], mask=owners == NONE),
            "quantity": self.quantities.take(measured.quantities),
            "value": measured.values,
            "mean_mm": pa.array(measured.means, mask=np.isnan(measured.means)),
            "short_axis_mm": pa.array(measured.short_axes, mask=np.isnan(measured.short_axes)),
            "start_char": measured.starts - shifts[measured.sentences],
            "end_char": measured.ends - shifts[measured.sentences],
        }
        return sizes, MEASUREMENTS.build(columns)

    def _passages(self, batch: Batch) -> tuple[np.ndarray, Passages, dict[str, np.ndarray]]:
        """The sentences that may hold a measurement, their text, and where in it to start looking for each kind."""
        tokens, firsts = batch.tokens, batch.sentences.firsts
        signs, is_number = tokens.values_in(self.signs), tokens.shapes == Shape.NUMBER.value
        places = (is_number | (signs > 0)).nonzero()[0]
        signs = signs[places] | is_number[places] * NUMBER
        holders = batch.sentence_holding(places)
        is_kept = (holders >= 0) & ((signs & MARK == 0) | is_number[places - 1])
        places, signs, holders = places[is_kept], signs[is_kept], holders[is_kept]
        of_sentences = np.zeros(len(firsts), signs.dtype)
        np.bitwise_or.at(of_sentences, holders, signs)

        is_chosen = (of_sentences & NUMBER > 0) & (of_sentences > NUMBER) & ~batch.has_role(*BOILERPLATE, TABLE_HEADER)
        chosen = is_chosen.nonzero()[0]
        texts = batch.tables["sentences"]["text"].take(chosen)
        is_worth_reading = is_chosen[chosen] = pc.match_substring_regex(texts, self.worth_reading).to_numpy()
        chosen, passages = chosen[is_worth_reading], Passages(texts.filter(is_worth_reading).to_pylist())

        is_kept = is_chosen[holders]
        places, signs, holders = places[is_kept], signs[is_kept], holders[is_kept]
        leads = np.maximum(places - SIGN_REACH, firsts[holders])
        starts = passages.starts[chosen.searchsorted(holders)] + tokens.starts[leads] - tokens.starts[firsts[holders]]

        def first_in_each_sentence(is_sign: np.ndarray) -> np.ndarray:
            return starts[is_sign][holders[is_sign] + 1 != of_previous(holders[is_sign] + 1)]

        search_from = {name: first_in_each_sentence(signs & bit > 0) for name, bit in self.bits.items()}
        search_from["length"] = first_in_each_sentence((signs & NUMBER > 0) & (of_sentences[holders] & UNIT > 0))
        return chosen, passages, search_from


def _headers(batch: Batch, chosen: np.ndarray) -> dict[int, str]:
    """For those of some sentences that are rows of a table, its header."""
    sentences, rows = batch.tables["sentences"], batch.has_role(TABLE_ROW)[chosen].nonzero()[0]
    if not len(rows):
        return {}
    numbers = sentences.select(["lead_in_no", "sentence_no"]).take(chosen[rows])
    headers = sentences["text"].take(pc.add(pc.subtract(*numbers.columns), chosen[rows])).to_pylist()
    return {row: header for row, header in zip(rows.tolist(), headers, strict=True) if header}
