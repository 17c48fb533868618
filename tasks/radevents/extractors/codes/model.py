"""Label each chest radiograph with CheXpert's observations."""

import re
import shutil
from collections.abc import Callable, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from radevents.extractors.batch import Batch
from radevents.extractors.codes import CHEXPERT_LABELS
from radevents.extractors.codes.concept_codes import SITE_TERMS
from radevents.extractors.sections import ORDER_SECTIONS
from radevents.learn.distinct import Coded
from radevents.tables import INT, REPORT_CONTEXT
from radevents.text.lexicon import read_toml

CACHED_PHRASES = 20_000
LABELS = (None, 0, -1, 1)  # from the weakest to the strongest
ABSENT, UNCERTAIN = LABELS.index(0), LABELS.index(-1)


def adopt(folder: Path, upstream: Mapping[str, Any]) -> None:
    """Keep a copy of the site's terms, which hold its codes."""
    shutil.copyfile(upstream["events"].folder / SITE_TERMS, folder / SITE_TERMS)


class Model:
    """Applies chexpert.toml. A set of observations is a bit for each."""

    def __init__(self, folder: Path, options: Mapping[str, str]) -> None:
        self.folder, self.rules = folder, read_toml(folder / "chexpert.toml")
        self.observations = self.rules["observations"]
        self._normal = re.compile(self.rules["wording"]["normal"])
        self._parts: dict[int, re.Pattern[str]] = {}
        self._shown_by: dict[str | None, list[tuple[str | None, int]]] = {}  # by concept, in an organ or in any
        for number, rule in enumerate(self.observations.values()):
            if "if_normal" in rule:
                self._parts[1 << number] = re.compile(rule["if_normal"])
            for organ, concepts in {None: rule.get("concepts", ""), **rule.get("in_organ", {})}.items():
                for concept in concepts.split():
                    self._shown_by.setdefault(concept, []).append((organ, 1 << number))
        self._absent_if_normal = lru_cache(CACHED_PHRASES)(self._named_in)

    def apply(self, batch: Batch) -> dict[str, pa.Table]:
        """A row of `chexpert_labels` for each chest radiograph."""
        exams = self.rules["exams"]
        is_labelled = batch.reports_where("modality", *exams["modalities"].split())
        is_labelled &= batch.reports_where("body_region", exams["body_region"])
        rows = (is_labelled & batch.reports_where("report_type", "radiology")).nonzero()[0]
        if not len(rows):
            return {CHEXPERT_LABELS.name: CHEXPERT_LABELS.empty}
        observed = np.zeros((len(LABELS), len(batch.reports)), np.int64)  # the set that has each label
        self._mark_normal_parts(observed, batch, is_labelled)
        self._mark_findings(observed, batch)
        has_label = observed[:, None, rows] >> np.arange(len(self.observations))[:, None] & 1
        strengths = (has_label * np.arange(len(LABELS))[:, None, None]).max(axis=0)  # places in LABELS
        is_disease = [rule.get("is_disease", True) for rule in self.observations.values()]
        no_finding = (len(LABELS) - 1) * (strengths[is_disease] < UNCERTAIN).all(axis=0)
        labels = pa.array(LABELS, INT).take(np.append(no_finding, strengths))
        columns = {
            name: labels.slice(n * len(rows), len(rows)) for n, name in enumerate(("no_finding", *self.observations))
        }
        reports = batch.reports.select(["report_key", *REPORT_CONTEXT]).take(rows)
        return {CHEXPERT_LABELS.name: CHEXPERT_LABELS.build({n: reports[n] for n in reports.column_names} | columns)}

    def _named_in(self, text: str) -> int:
        """The observations that are absent when this part of the body is called normal."""
        return sum(observation for observation, part in self._parts.items() if part.search(text))

    def _mark_normal_parts(self, observed: np.ndarray, batch: Batch, is_labelled: np.ndarray) -> None:
        events = batch.tables["events"]
        reports, is_in_order = (
            batch.doc_index_of(events),
            batch.in_sections(*ORDER_SECTIONS)[batch.sentence_rows(events)],
        )
        rows = (is_labelled[reports] & ~is_in_order & batch.coded(events, "assertion").among(["affirmed"])).nonzero()[0]
        rows = rows[_of_texts(lambda val: bool(self._normal.search(val)), batch.coded(events, "val"), rows) > 0]
        for column in ("loc", "attr"):
            absent = _of_texts(self._absent_if_normal, batch.coded(events, column), rows)
            np.bitwise_or.at(observed[ABSENT], reports[rows], absent)

    def _mark_findings(self, observed: np.ndarray, batch: Batch) -> None:
        findings = batch.tables["report_findings"]
        concepts, organs, certainties = (batch.coded(findings, name) for name in ("concept", "organ", "certainty"))
        shown = np.zeros((len(concepts.values), len(organs.values)), np.int64)
        for number, concept in enumerate(concepts.values):
            for organ, observation in self._shown_by.get(concept, ()):
                if organ is None or organ in organs.values:
                    shown[number, organs.values.index(organ) if organ else slice(None)] |= observation
        labels = np.array([LABELS.index(self.rules["labels"][certainty]) for certainty in certainties.values], np.int64)
        places = labels[certainties.codes] * observed.shape[1] + batch.doc_index_of(findings)
        np.bitwise_or.at(observed.ravel(), places, shown[concepts.codes, organs.codes])


def _of_texts(compute: Callable[[str], int], column: Coded, rows: np.ndarray) -> np.ndarray:
    """A number for the text in each of some rows, worked out once for each distinct text."""
    codes, numbers = column.codes[rows], np.zeros(len(column.values), np.int64)
    used = np.bincount(codes).nonzero()[0]
    numbers[used] = [compute(column.values[code] or "") for code in used.tolist()]
    return numbers[codes]
