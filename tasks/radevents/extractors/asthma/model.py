"""Find each criterion in the sentences of English notes, and keep what is affirmed of the patient."""

import shutil
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from radevents.extractors.asthma import ASTHMA_EVIDENCE
from radevents.extractors.asthma.criteria import read_criteria
from radevents.extractors.batch import Batch, Ranges
from radevents.extractors.events.model import Model as EventsModel
from radevents.extractors.sections import BOILERPLATE

LONGEST_SENTENCE = 2000  # characters read, so that no pattern can be slow


def adopt(folder: Path, upstream: Mapping[str, Any]) -> None:
    """Keep a copy of the events model, which says whether a criterion is affirmed."""
    shutil.rmtree(folder / "events", ignore_errors=True)
    shutil.copytree(upstream["events"].folder, folder / "events")


class Model:
    """Applies the patterns of criteria.toml. Nothing is learned here."""

    def __init__(self, folder: Path, options: Mapping[str, str]) -> None:
        self.folder, self.rules = folder, read_criteria(folder / "criteria.toml")

    @cached_property
    def events(self) -> EventsModel:
        """Loaded only when a note meets a criterion."""
        return EventsModel(self.folder / "events", {})

    def apply(self, batch: Batch) -> dict[str, pa.Table]:
        """A row of `asthma_evidence` for each sentence and criterion."""
        tokens, is_note = (
            batch.tokens,
            batch.reports_where("report_type", "note") & batch.reports_where("language", "en"),
        )
        if not is_note.any():
            return {"asthma_evidence": ASTHMA_EVIDENCE.empty}
        doc_index, met, spans = batch.report_of_sentence, [], []
        which = np.flatnonzero(is_note[doc_index] & ~batch.has_role(*BOILERPLATE) & ~batch.is_unanswered)
        for at, text in zip(which.tolist(), tokens.read(*batch.sentences.take(which)), strict=True):
            start, text = tokens.starts[batch.sentences.firsts[at]], text[:LONGEST_SENTENCE].replace("\n", " ")
            for criterion in self.rules.criteria:
                if (match := criterion.find(text)) and (criterion.may_be_past or not self.rules.hearsay.search(text)):
                    met.append((at, criterion))
                    spans.append((doc_index[at], start + match.start(), start + match.end()))
        if not met:
            return {"asthma_evidence": ASTHMA_EVIDENCE.empty}

        answers = self.events.assess(batch, Ranges(*tokens.covering(*np.array(spans).T)), "en")
        sections, rows = batch.ranges_of(batch.tables["sections"]), {}
        for (at, criterion), answer in zip(met, answers.to_pylist(), strict=True):
            levels = ["certainly_positive", *["probably_positive"] * (criterion.role != "diagnosis")]
            is_affirmed = answer["certainty"] in levels and answer["temporality"] in [
                "current",
                *["historical"] * criterion.may_be_past,
            ]
            is_counted = (is_affirmed or criterion.is_literal) and answer["experiencer"] == "patient"
            if is_counted and criterion.role == "diagnosis":
                first = batch.sentences.firsts[at]
                opening = sections.firsts[np.searchsorted(sections.firsts, first, "right") - 1]
                heads = (tokens.texts[doc_index[at]][tokens.starts[token] :][:40] for token in (opening, first))
                is_counted = any(map(self.rules.diagnosis_headers.match, heads))
            if is_counted:
                rows[at, criterion.counts_as or criterion.name] = criterion.role
        sentences = batch.sentences.take(np.array([at for at, _ in rows], np.int64))
        names = [name for _, name in rows]
        return {"asthma_evidence": batch.build(ASTHMA_EVIDENCE, sentences, criterion=names, role=list(rows.values()))}
