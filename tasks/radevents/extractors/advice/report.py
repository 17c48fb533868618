"""What the other extractors found in each report that advises, declines or assesses anything, as plain rows."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from radevents.extractors.advice.guidelines import Expectation, Guidelines
from radevents.extractors.advice.rows import Row as Row
from radevents.extractors.advice.rows import rows_by_report
from radevents.extractors.batch import Batch

SENTENCE_COLUMNS = ("section", "text", "start_char", "heading", "role")
EVENT_COLUMNS = ("sentence_no", "event_no", "kind", "attr", "val", "loc", "attr_start", "concept")
FINDING_COLUMNS = (
    "finding_key",
    "sentence_no",
    "concept",
    "organ",
    "site",
    "laterality",
    "size_mm",
    "change",
    "category",
    "is_present",
)
ENTITY_COLUMNS = ("sentence_no", "type", "start_char", "end_char", "text")


@dataclass(frozen=True)
class Report:
    """One report. Events and entities are grouped by their sentence's number."""

    row: Row
    sentences: Sequence[Row]
    events: Mapping[int, Sequence[Row]]
    entities: Mapping[int, Sequence[Row]]
    findings: Mapping[str, Row]  # by finding_key
    recommendations: Sequence[Row]
    assessments: Sequence[Row]
    declining: Sequence[int]  # the sentences that say that no follow-up is needed, or call it off
    guidelines: Sequence[Sequence[Expectation]]  # of each that it names, what it expects; the deciding finding first


def reports_with_advice(batch: Batch, declining: pa.Table, guidelines: Guidelines) -> Iterator[Report]:
    """Those with a recommendation, a category, or one of the declining sentences."""
    tables = batch.tables
    sources = tables["recommendations"], tables["assessments"], declining
    keys = pa.chunked_array([chunk for table in sources for chunk in table["report_key"].chunks], pa.string()).unique()
    if not len(keys):
        return

    by_report = partial(rows_by_report, keys)
    is_part_of_advice = pc.is_in(tables["entities"]["type"], pa.array(["Reason", "Test", "Time"]))
    sentences, findings = (
        by_report(tables["sentences"], SENTENCE_COLUMNS),
        by_report(tables["findings"], FINDING_COLUMNS),
    )
    events, links = by_report(tables["events"], EVENT_COLUMNS), by_report(tables["finding_key"])
    entities = by_report(tables["entities"].select(["report_key", *ENTITY_COLUMNS]).filter(is_part_of_advice))
    recommendations, assessments, declined = map(by_report, sources)
    named = guidelines.named_in(batch, tables["recommendations"]["report_key"].unique())
    for key, [row] in by_report(batch.reports).items():
        finding_keys = {(link["sentence_no"], link["event_no"]): link["finding_key"] for link in links[key]}
        for event in events[key]:
            event["finding_key"] = finding_keys.get((event["sentence_no"], event["event_no"]))
        yield Report(
            row,
            sentences[key],
            _by_sentence(events[key]),
            _by_sentence(entities[key]),
            {finding["finding_key"]: finding for finding in findings[key]},
            recommendations[key],
            assessments[key],
            [sentence["sentence_no"] for sentence in declined[key]],
            named.get(key, ()),
        )


def _by_sentence(rows: Sequence[Row]) -> dict[int, list[Row]]:
    grouped = defaultdict(list)
    for row in rows:
        grouped[row["sentence_no"]].append(row)
    return dict(grouped)
