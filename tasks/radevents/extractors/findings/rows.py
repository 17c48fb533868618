"""Fill findings, report_findings and events.finding_key from a batch's things and denials."""

from collections import defaultdict
from operator import attrgetter
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from radevents.extractors.events import LEVELS
from radevents.extractors.findings import FINDING_KEY, FINDINGS, REPORT_FINDINGS
from radevents.extractors.findings.denials import Denials
from radevents.extractors.findings.mentions import Mention
from radevents.extractors.findings.report_findings import report_findings
from radevents.extractors.findings.reports import Reports, is_among
from radevents.extractors.findings.things import Thing
from radevents.extractors.sections import ORDER_SECTIONS
from radevents.learn.ranges import rank_in_group
from radevents.tables import REPORT_CONTEXT

OF_MENTION = [name for name in Mention.__slots__ if name in FINDINGS.columns]


def build_tables(reports: Reports, things: list[Thing], merged: list[Mention], denials: Denials) -> dict[str, pa.Table]:
    """The extractor's outputs. `merged` has the values of each thing."""
    overruled = _overruled(merged, denials)
    kept = [(thing, values) for thing, values in zip(things, merged, strict=True) if values not in overruled]
    stated = _columns(reports, [values for _, values in kept])
    table = pa.concat_tables([pa.table(stated), pa.table(denials.columns)], promote_options="permissive")
    order = np.lexsort((table["sentence_no"].to_numpy(), table["report"].to_numpy()))
    table, row_of = table.take(order), np.argsort(order)
    context = reports.batch.reports.select(["report_key", *REPORT_CONTEXT]).take(table["report"])
    numbers = pa.array(rank_in_group(table["report"].to_numpy())).cast(pa.string())
    columns = {
        **{name: pa.nulls(len(table), kind) for name, (kind, _) in FINDINGS.columns.items()},
        **{name: part[name] for part in (table, context) for name in part.column_names},
        "finding_key": pc.binary_join_element_wise(context["report_key"], numbers, "-"),
        "is_multiple": table["is_multiple"].fill_null(False),
    }
    findings = FINDINGS.build(columns)

    finding_of = np.full(len(reports.events), -1)
    finding_of[denials.events] = len(kept) + denials.rows
    evidence = {
        row: n for n, (thing, _) in reversed(list(enumerate(kept))) for m in thing.summaries for row in m.events
    }
    evidence |= {
        row: n for n, (thing, _) in reversed(list(enumerate(kept))) for m in thing.mentions for row in m.events
    }
    for thing, values in zip(things, merged, strict=True) if overruled else ():
        if values in overruled:
            evidence |= {row: len(kept) + overruled[values] for mention in thing.mentions for row in mention.events}
    finding_of[list(evidence)] = list(evidence.values())
    events = np.flatnonzero(finding_of >= 0)
    keys = reports.events.select(list(FINDING_KEY.table.key)).take(events)
    return {
        FINDINGS.name: findings,
        REPORT_FINDINGS.name: report_findings(findings, table["report"].to_numpy(), kept, row_of),
        FINDING_KEY.name: keys.append_column(
            FINDING_KEY.name, findings["finding_key"].take(row_of[finding_of[events]])
        ),
    }


def _overruled(merged: list[Mention], denials: Denials) -> dict[Mention, int]:
    """The things that a denial takes back, with its row: an addendum overrules the report, and the report the order."""
    columns, in_order = denials.columns, {values.report for values in merged if values.section in ORDER_SECTIONS}
    is_final = is_among(columns["section"], ["addendum"]) & is_among(columns["certainty"], LEVELS[-1:])
    rows = np.flatnonzero(
        (is_final | np.isin(columns["report"], list(in_order))) & ~is_among(columns["change"], ["new"])
    )
    denied = defaultdict(list)
    for row, denial in zip(rows.tolist(), pa.table(columns).take(rows).to_pylist(), strict=True):
        denied[denial["report"], denial["concept"]].append((row, denial))
    return {
        values: row
        for values in (merged if denied else ())
        for row, denial in denied.get((values.report, values.concept), ())
        if values.section in ORDER_SECTIONS or (is_final[row] and not values.is_in_addendum)
        if denial["laterality"] in (None, "bilateral", values.laterality)
        and denial["site"] in (None, values.site)
        and (denial["organ"] == values.organ or not denial["loc"] or not values.organ)
    }


def _columns(reports: Reports, merged: list[Mention]) -> dict[str, Any]:
    columns = {name: pa.array(list(map(attrgetter(name), merged)), FINDINGS.columns[name][0]) for name in OF_MENTION}
    details: dict[str, list[Any]] = defaultdict(lambda: [None] * len(merged))
    for number, values in enumerate(merged):
        for name, value in values.details.items():
            details[name][number] = value
    sentences = np.array([values.sentence for values in merged], np.int64)
    return {
        **columns,
        **{name: pa.array(values).cast(FINDINGS.columns[name][0]) for name, values in details.items()},
        "report": reports.report_of_sentence[sentences],
        "sentence_no": reports.sentences["sentence_no"].take(sentences),
    }
