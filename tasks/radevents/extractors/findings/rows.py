"""Fill findings, report_findings and events.finding_key from a batch's findings and denials."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from radevents.extractors.findings import FINDING_KEY, FINDINGS, REPORT_FINDINGS
from radevents.extractors.findings.denials import Denials, overruling_denials
from radevents.extractors.findings.linking import Links
from radevents.extractors.findings.mention_table import CODED, Evidence, Mentions
from radevents.extractors.findings.merging import Findings
from radevents.extractors.findings.report_findings import report_findings
from radevents.extractors.findings.reports import Reports
from radevents.learn.ranges import rank_in_group
from radevents.tables import INT, REPORT_CONTEXT, TEXT


def build_tables(
    reports: Reports, mentions: Mentions, evidence: Evidence, links: Links, findings: Findings, denials: Denials
) -> dict[str, pa.Table]:
    """The extractor's outputs."""
    overruling, count = overruling_denials(findings, denials.values), len(findings.values)
    values = findings.values.followed_by(denials.values)
    kept = np.append(overruling < 0, np.ones(len(denials.values), bool)).nonzero()[0]
    order, row_of = kept[values["sentence"][kept].argsort(kind="stable")], np.full(len(values), -1)
    values, row_of[order] = values.take(order), np.arange(len(order))
    table = _findings(reports, mentions, values, findings, np.minimum(order, count))

    # By the mention that Links knows a finding by: the finding's row, and that of the denial that overrules it.
    row_at, overruled_at = np.full((2, len(mentions) + 1), -1)
    row_at[findings.firsts] = row_of[:count]
    overruled_at[findings.firsts[overruling >= 0]] = row_of[count + overruling[overruling >= 0]]
    leads_to = np.full(len(reports.events), -1)
    leads_to[denials.events] = row_of[count + denials.rows]
    _lead_to_findings(leads_to, evidence, links, row_at, overruled_at)
    events = (leads_to >= 0).nonzero()[0]
    keys = reports.batch.tables["events"].select(list(FINDING_KEY.table.key)).take(events)
    speaking = np.append(np.arange(len(mentions)), links.summaries)
    return {
        FINDINGS.name: table,
        REPORT_FINDINGS.name: report_findings(
            table, values, mentions, speaking, row_at[np.append(links.finding_of, links.summarised)]
        ),
        FINDING_KEY.name: keys.append_column(FINDING_KEY.name, table["finding_key"].take(leads_to[events])),
    }


def _lead_to_findings(
    leads_to: np.ndarray, evidence: Evidence, links: Links, row_at: np.ndarray, overruled_at: np.ndarray
) -> None:
    """An event leads to the first finding that it sums up, or better the first that it mentions, or its denial."""
    none, is_kept = len(links.finding_of), row_at[links.summarised] >= 0
    first_summarised = np.full(none, none)
    np.minimum.at(first_summarised, links.summaries[is_kept], links.summarised[is_kept])
    for finding_of, rows in ((first_summarised, row_at), (links.finding_of, row_at), (links.finding_of, overruled_at)):
        findings, first = finding_of[evidence.mentions], np.full(len(leads_to), none)
        has_row = rows[findings] >= 0
        events = evidence.events[has_row]
        np.minimum.at(first, events, findings[has_row])
        leads_to[events] = rows[first[events]]


def _findings(
    reports: Reports, mentions: Mentions, values: Mentions, findings: Findings, numbers: np.ndarray
) -> pa.Table:
    """`numbers` has each row's place among the findings, or the place after them for a denial."""
    context = reports.batch.reports.select(["report_key", *REPORT_CONTEXT]).take(values["report"].copy())
    columns: dict[str, Any] = dict(zip(context.column_names, context.columns, strict=True))
    ranks = pa.array(rank_in_group(values["report"])).cast(TEXT)
    columns["finding_key"] = pc.binary_join_element_wise(context["report_key"], ranks, "-")
    columns["sentence_no"] = reports.sentence_numbers[values["sentence"]]
    for name in FINDINGS.columns.keys() & CODED:
        columns[name] = values.vocabularies[name].to_arrow(values[name], FINDINGS.columns[name][0])
    columns |= {name: values[name].copy() for name in ("is_present", "is_multiple")}

    details = {name: np.append(column, np.nan)[numbers] for name, column in findings.details.items()}
    for name, column in (details | {"size_mm": values["size_mm"].copy()}).items():
        kind = INT if name == "category" else FINDINGS.columns[name][0]
        columns[name] = pa.array(column, from_pandas=True).cast(kind)
    assessments = reports.batch.tables["assessments"].select(["system", "category"]).take(columns["category"])
    columns["category_system"], columns["category"] = assessments.columns
    diagnoses = np.append(findings.diagnoses, -1)[numbers]
    for name, of_mention in (("diagnosis", "concept"), ("diagnosis_certainty", "certainty")):
        columns[name] = mentions.vocabularies[of_mention].to_arrow(np.append(mentions[of_mention], 0)[diagnoses], TEXT)
    return FINDINGS.build(columns)
