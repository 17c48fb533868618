"""The reports that extractors work on together: tokenised once, with the tables made so far."""

import gc
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from radevents.learn.distinct import Coded, distinct_rows
from radevents.learn.ranges import group_bounds, rank_in_group, spread
from radevents.tables import ENTITIES, REPORTS, Table
from radevents.text.markup import LabelledReport, Span
from radevents.text.tokens import Tokens

Derived = TypeVar("Derived")


class Ranges(NamedTuple):
    """Ranges of the batch's tokens."""

    firsts: np.ndarray
    ends: np.ndarray

    def take(self, which: np.ndarray) -> "Ranges":
        """The ranges at some places, or where a mask is true."""
        return Ranges(self.firsts[which], self.ends[which])


class Batch:
    """Some rows of `reports`, their tokens, and in `tables` what the extractors have made of them so far."""

    def __init__(self, reports: pa.Table) -> None:
        self.reports = reports.combine_chunks()
        self.tokens = Tokens(reports["text"].fill_null("").to_pylist())
        self.tables: dict[str, pa.Table] = {}
        self._derived: dict[tuple[int, str], tuple[pa.Table, Any]] = {}

    @classmethod
    def of_labelled(cls, labelled: Sequence[LabelledReport]) -> Self:
        """A batch of labelled reports, whose keys are their places in the list."""
        fixed = {"language": "en", "report_type": "radiology"}
        rows = [{**fixed, **vars(report), "report_key": str(n)} for n, report in enumerate(labelled)]
        return cls(REPORTS.from_rows(rows))

    def add(self, tables: Mapping[str, pa.Table]) -> None:
        """Keep an extractor's output. Rows of a table that is here already are appended to it."""
        for name, table in tables.items():
            self.tables[name] = pa.concat_tables([self.tables[name], table]) if name in self.tables else table

    def through(self, models: Iterable[Any]) -> Self:
        """Apply the models in order, so that each sees the tables of those before it."""
        # A batch makes no cycles, and each full collection would walk all of numba's and SciPy's objects.
        was_collecting = gc.isenabled()
        gc.disable()
        try:
            for model in models:
                self.add(model.apply(self))
        finally:
            if was_collecting:
                gc.enable()
        return self

    def _once(self, table: pa.Table, name: str, derive: Callable[[], Derived]) -> Derived:
        """What is derived from a table is shared by all who ask for it, so nobody may change it."""
        if (id(table), name) not in self._derived:
            self._derived[id(table), name] = table, derive()  # the table is held, so that no other gets its id
        return self._derived[id(table), name][1]

    def coded(self, table: pa.Table, column: str) -> Coded:
        """A column with few distinct values, as numbers."""
        return self._once(table, f"codes of {column}", lambda: Coded.of(table[column]))

    def reports_where(self, column: str, *values: str | None) -> np.ndarray:
        """For each report, whether the column has one of these values."""
        return self.coded(self.reports, column).among(values)

    def doc_index_of(self, table: pa.Table) -> np.ndarray:
        """For each row of a table, the place of its report in the batch."""
        keys = table["report_key"], self.reports["report_key"]
        return self._once(table, "reports", lambda: pc.index_in(*keys).to_numpy())

    def ranges_of(self, table: pa.Table) -> Ranges:
        """For each row of a table, the tokens that its span covers."""
        spans = table["start_char"].to_numpy(), table["end_char"].to_numpy()
        return Ranges(*self.tokens.covering(self.doc_index_of(table), *spans))

    def locate(self, spans: Sequence[Sequence[Span]]) -> tuple[Ranges, np.ndarray]:
        """The tokens and labels of each report's labelled spans."""
        places = np.array([(n, s.start, s.end) for n, marked in enumerate(spans) for s in marked], np.int64).reshape(
            -1, 3
        )
        return Ranges(*self.tokens.covering(*places.T)), np.array([s.label for marked in spans for s in marked], object)

    def labels_of(self, sentences: Ranges, labelled: Sequence[LabelledReport], marks: str, default: str) -> np.ndarray:
        """The label of the mark over each sentence's middle token. Where only part of a report is labelled, None."""
        marked, labels = self.locate([getattr(report, marks) for report in labelled])
        label_at = np.array([None if report.is_partial else default for report in labelled], object)
        label_at = label_at[self.tokens.doc_index]
        label_at[spread(*marked)[0]] = np.repeat(labels, marked.ends - marked.firsts)
        return label_at[(sentences.firsts + sentences.ends - 1) // 2]

    @cached_property
    def sentences(self) -> Ranges:
        """The tokens of each row of `sentences`."""
        return self.ranges_of(self.tables["sentences"])

    def has_role(self, *roles: str) -> np.ndarray:
        """For each sentence, whether its role is one of these."""
        return self.coded(self.tables["sentences"], "role").among(roles)

    def in_sections(self, *sections: str) -> np.ndarray:
        """For each sentence, whether its section is one of these."""
        return self.coded(self.tables["sentences"], "section").among(sections)

    @cached_property
    def report_of_sentence(self) -> np.ndarray:
        """For each sentence, the place of its report."""
        return self.tokens.doc_index[self.sentences.firsts]

    @cached_property
    def sentence_bounds(self) -> np.ndarray:
        """The place of each report's first sentence, and then the number of sentences."""
        return group_bounds(self.report_of_sentence, len(self.reports))

    @cached_property
    def finding_of_event(self) -> np.ndarray:
        """For each row of `events`, its row of `findings`, or -1."""
        events, links, findings = (self.tables[name] for name in ("events", "finding_key", "findings"))
        firsts = group_bounds(self.sentence_rows(events), len(self.sentences.firsts))
        of_events, of_links = (firsts[self.sentence_rows(t)] + t["event_no"].to_numpy() for t in (events, links))
        rows = np.full(len(events), -1)
        rows[of_links] = pc.index_in(links["finding_key"], findings["finding_key"]).fill_null(-1).to_numpy()
        return rows[of_events]

    @cached_property
    def is_unanswered(self) -> np.ndarray:
        """For each sentence, whether it is a box that is not ticked or a field that is left blank."""
        sentences = self.tables["sentences"]
        is_negative = self.coded(sentences, "answer").among(("no", "empty"))
        return is_negative & sentences["value_start"].is_null().to_numpy()

    @cached_property
    def unique_sentences(self) -> tuple[np.ndarray, np.ndarray]:
        """The first sentence with each text and section, and which of those is each sentence's."""
        columns = self.tables["sentences"].select(["text", "section", "token_count"]).columns
        return distinct_rows(*(column.combine_chunks() for column in columns))

    def build(self, table: Table, ranges: Ranges, **columns: Any) -> pa.Table:
        """A row for each range. Its span, text, sentence and report fill the columns that are not given."""
        doc_index = self.tokens.doc_index[ranges.firsts]
        for name in table.columns.keys() - columns.keys():
            if name == "start_char":
                columns[name] = self.tokens.starts[ranges.firsts]
            elif name == "end_char":
                columns[name] = self.tokens.ends[ranges.ends - 1]
            elif name == "text":
                columns[name] = self.tokens.column(*ranges)
            elif name in ("sentence_no", "section"):
                columns[name] = self.tables["sentences"][name].take(self.sentence_at(ranges.firsts))
            else:
                columns[name] = self.reports[name].take(doc_index)
        return table.build(columns)

    def plain_entities(self, spans: Ranges, types: Sequence[str]) -> pa.Table:
        """Entities with no tree, numbered on from those that their sentences have already."""
        holders, none = self.sentence_at(spans.firsts), pa.nulls(len(types))
        earlier = self.sentence_rows(self.tables.get("entities", ENTITIES.schema.empty_table()))
        numbers = np.bincount(earlier, minlength=len(self.sentences.firsts))[holders] + rank_in_group(holders)
        blank = {"head_no": none, "relation": none, "attribute": none, "is_slash_delimited": np.zeros(len(types), bool)}
        return self.build(ENTITIES, spans, entity_no=numbers, type=types, **blank)

    def sentence_rows(self, table: pa.Table) -> np.ndarray:
        """For each row of a table, the place of its sentence among the batch's."""
        firsts, numbers = self.sentence_bounds, table["sentence_no"]
        return self._once(table, "sentences", lambda: firsts[self.doc_index_of(table)] + numbers.to_numpy())

    def sentences_in(self, table: pa.Table) -> np.ndarray:
        """For each sentence, whether the table has a row of it."""
        return np.bincount(self.sentence_rows(table), minlength=len(self.sentences.firsts)) > 0

    def sentences_with(self, is_wanted: np.ndarray) -> np.ndarray:
        """For each sentence, whether any of its tokens is wanted."""
        holders, has_one = self.sentence_holding(np.flatnonzero(is_wanted)), np.zeros(len(self.sentences.firsts), bool)
        has_one[holders[holders >= 0]] = True
        return has_one

    def sentence_at(self, tokens: np.ndarray) -> np.ndarray:
        """For each of some tokens, the place of its sentence. One in no sentence gets the sentence before it."""
        return np.searchsorted(self.sentences.firsts, tokens, "right") - 1

    def sentence_holding(self, tokens: np.ndarray) -> np.ndarray:
        """The same, but -1 for a token in no sentence, such as a word of a section's header."""
        sentences = self.sentence_at(tokens)
        return np.where(tokens < np.append(self.sentences.ends, 0)[sentences], sentences, -1)
