"""Label each chest radiograph with CheXpert's observations."""

import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from radevents.extractors.batch import Batch
from radevents.extractors.codes import CHEXPERT_LABELS
from radevents.extractors.codes.concept_codes import SITE_TERMS
from radevents.extractors.findings.mentions import is_among
from radevents.extractors.sections import ORDER_SECTIONS
from radevents.learn.distinct import each_distinct
from radevents.tables import INT, REPORT_CONTEXT
from radevents.text.lexicon import read_toml

LABELS = (None, 0, -1, 1)  # from the weakest to the strongest
ABSENT, UNCERTAIN = LABELS.index(0), LABELS.index(-1)


def adopt(folder: Path, upstream: Mapping[str, Any]) -> None:
    """Keep a copy of the site's terms, which hold its codes."""
    shutil.copyfile(upstream["events"].folder / SITE_TERMS, folder / SITE_TERMS)


class Model:
    """Applies chexpert.toml."""

    def __init__(self, folder: Path, options: Mapping[str, str]) -> None:
        self.folder, self.rules = folder, read_toml(folder / "chexpert.toml")
        self.observations = self.rules["observations"]

    def apply(self, batch: Batch) -> dict[str, pa.Table]:
        """A row of `chexpert_labels` for each chest radiograph."""
        exams = self.rules["exams"]
        reports = batch.reports.select(["report_key", *REPORT_CONTEXT]).filter(
            is_among(batch.reports["modality"], exams["modalities"].split())
            & batch.reports_where("body_region", exams["body_region"])
            & batch.reports_where("report_type", "radiology")
        )
        if not len(reports):
            return {CHEXPERT_LABELS.name: CHEXPERT_LABELS.empty}
        strengths = np.zeros((len(reports), len(self.observations)), np.int64)  # places in LABELS
        self._mark_normal_parts(strengths, *_rows_of(reports, batch.tables["events"], "attr loc val section assertion"))
        self._mark_findings(strengths, *_rows_of(reports, batch.tables["report_findings"], "concept organ certainty"))
        is_disease = [rule.get("is_disease", True) for rule in self.observations.values()]
        columns = {name: pa.array(LABELS, INT).take(strengths[:, n]) for n, name in enumerate(self.observations)}
        columns["no_finding"] = pa.array([1, None], INT).take((strengths[:, is_disease] >= UNCERTAIN).any(axis=1) * 1)
        return {CHEXPERT_LABELS.name: CHEXPERT_LABELS.build({n: reports[n] for n in reports.column_names} | columns)}

    def _mark_normal_parts(self, strengths: np.ndarray, events: pa.Table, reports: np.ndarray) -> None:
        is_normal = _matches(events["val"], self.rules["wording"]["normal"]) & is_among(
            events["assertion"], ["affirmed"]
        )
        is_normal &= ~is_among(events["section"], ORDER_SECTIONS)
        normal, reports = events.filter(is_normal), reports[is_normal]
        for number, rule in enumerate(self.observations.values()):
            if part := rule.get("if_normal"):
                strengths[reports[_matches(normal["loc"], part) | _matches(normal["attr"], part)], number] = ABSENT

    def _mark_findings(self, strengths: np.ndarray, findings: pa.Table, reports: np.ndarray) -> None:
        def of_finding(concept: str, organ: str | None, certainty: str) -> list[int]:
            return [
                LABELS.index(self.rules["labels"][certainty])
                * (concept in f"{rule.get('concepts', '')} {rule.get('in_organ', {}).get(organ, '')}".split())
                for rule in self.observations.values()
            ]

        if len(findings):
            distinct, which = each_distinct(of_finding, *(column.combine_chunks() for column in findings.columns))
            np.maximum.at(strengths, reports, np.array(distinct)[which])


def _rows_of(reports: pa.Table, table: pa.Table, columns: str) -> tuple[pa.Table, np.ndarray]:
    """Some columns of the rows that belong to these reports, and the place of each row's report among them."""
    places = pc.index_in(table["report_key"], reports["report_key"].combine_chunks())
    return table.select(columns.split()).filter(places.is_valid()), places.drop_null().to_numpy()


def _matches(column: pa.ChunkedArray, pattern: str) -> np.ndarray:
    return pc.match_substring_regex(column, pattern).fill_null(False).to_numpy()
