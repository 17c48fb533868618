"""Fill `assessments` with the categories that each report gives to its patient."""

import re
from collections.abc import Callable, Mapping
from functools import cache, partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from radevents.extractors.batch import Batch
from radevents.extractors.recommendations import ASSESSMENTS
from radevents.extractors.recommendations.categories import Category, CategoryReader
from radevents.extractors.sections import ORDER_SECTIONS, REFERENCE, TABLE_ROW
from radevents.learn.ranges import holds_any
from radevents.text.tokens import Gap

CELL = re.compile(r"(?:(?!  )[^|\t])+")
LONGEST_SENTENCE = 2000  # characters read
Row = Mapping[str, Any]


def find_assessments(batch: Batch, reader: CategoryReader, intervals: Mapping[str, Mapping[str, int]]) -> pa.Table:
    """Neither the order nor reference text gives a category. `intervals` has the days that each one sets."""
    tokens, table = batch.tokens, batch.tables["sentences"]
    triggers = np.flatnonzero(tokens.where(reader.patterns["trigger"].fullmatch))
    if not len(triggers) or not len(table):
        return ASSESSMENTS.empty
    # A section's header is read with its first sentence, as in "ASSESSMENT: 2".
    firsts, ends = batch.sentences
    firsts = firsts - 2 * (
        np.isin(firsts - 2, triggers)
        & (firsts - 2 >= np.append(0, ends[:-1]))
        & tokens.equal_to(":")[firsts - 1]
        & (tokens.gaps[firsts] != Gap.START)
    )
    which = _searched(batch, holds_any(triggers, firsts, ends))

    implied, rows = cache(partial(_implied_systems, batch, reader)), []
    text_of = cache(lambda at: tokens.read(firsts[at : at + 1], ends[at : at + 1])[0][:LONGEST_SENTENCE])
    for at, sentence in zip(which.tolist(), table.take(which).to_pylist(), strict=True):
        lead_in, shift = sentence["lead_in_no"], int(tokens.starts[firsts[at]])
        header = "" if lead_in is None else text_of(at - sentence["sentence_no"] + lead_in)
        last: Category | None = None
        for category in _categories(
            reader, sentence, text_of(at), header, partial(implied, tokens.doc_index[firsts[at]])
        ):
            is_repeat = (
                last is not None and last[:2] == category[:2] and category.start - last.end < 4
            )  # "TI-RADS 4 (TR4)"
            last = category
            if not is_repeat:
                span = {
                    "start_char": max(shift + category.start, sentence["start_char"]),
                    "end_char": shift + category.end,
                }
                days = intervals.get(category.system, {}).get(category.category)
                rows.append({**sentence, **category._asdict(), **span, "interval_days": days})
    return ASSESSMENTS.from_rows(rows) if rows else ASSESSMENTS.empty


def _searched(batch: Batch, has_trigger: np.ndarray) -> np.ndarray:
    """The sentences that may give a category. A heading or a table's header may name the system for them."""
    table, is_searched = batch.tables["sentences"], has_trigger.copy()
    tops = np.arange(len(table)) - table["sentence_no"].to_numpy()
    for column in ("heading_no", "lead_in_no"):
        above = table[column].fill_null(-1).to_numpy()
        is_searched |= (above >= 0) & has_trigger[tops + above]
    is_order = pc.is_in(table["section"], pa.array(ORDER_SECTIONS)).to_numpy()
    return np.flatnonzero(is_searched & ~is_order & ~batch.has_role(REFERENCE) & ~batch.is_unanswered)


def _categories(
    reader: CategoryReader, sentence: Row, text: str, header: str, implied: Callable[[], list[str]]
) -> list[Category]:
    """Those that the sentence names, else a bare value under a column or heading that names the system."""
    if categories := reader.read(text, implied):
        return categories
    if sentence["role"] == TABLE_ROW:
        titles, cells = ([cell for cell in CELL.finditer(row) if cell[0].strip()] for row in (header, text))
        for title, cell in zip(reversed(titles), reversed(cells), strict=False):
            if (system := reader.system_named_in(title[0])) and not reader.patterns["earlier"].search(title[0]):
                return reader.read_value(system, text[: cell.end()], cell.start())
    system = reader.system_named_in((sentence["heading"] or "").rpartition(" > ")[0])
    value = (sentence["value_start"] or sentence["start_char"]) - sentence["start_char"]
    return reader.read_value(system, text, value) if system else []


def _implied_systems(batch: Batch, reader: CategoryReader, report: int) -> list[str]:
    """The system that the report names, and then those that suit its exam."""
    text, exam = batch.tokens.texts[report], batch.reports["exam"][int(report)].as_py() or ""
    exam = f"{exam} {'mammogram' * (batch.reports['modality'][int(report)].as_py() == 'MG')} {text[:120]}"
    named = reader.system_named_in(text)
    suited = [name for name, system in reader.systems.items() if system.exam and system.exam.search(exam)]
    return [named, *suited] if named else suited
