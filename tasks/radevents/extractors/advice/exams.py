"""What each exam could answer: whether it was done, with what contrast and protocol, and which parts it speaks of.

Its description says what it was meant to cover. Its findings and impression say what it did; history and comparison
are about other exams, and are not read.
"""

from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from radevents.extractors.advice import EXAM_SCOPES
from radevents.extractors.advice.matching import CACHED, Matching, side_in
from radevents.extractors.advice.policy import BOTH, WITH, WITHOUT, ExamRules
from radevents.extractors.batch import Batch
from radevents.extractors.sections import BOILERPLATE, ORDER_SECTIONS, REFERENCE
from radevents.tables import REPORT_CONTEXT
from radevents.text.lexicon import Lexicon

SEE_WHOLE_REGIONS = frozenset(("CT", "MR", "PT"))
LONGEST_READ = 600  # characters of a sentence or a description


class Description(NamedTuple):
    """What an exam's description says."""

    kind: str | None  # None for a procedure that closes nothing, such as an injection
    modalities: frozenset[str]
    named: frozenset[str]
    covers: frozenset[str]
    side: str | None


class Remark(NamedTuple):
    """What one sentence says against its exam."""

    is_not_done: bool = False
    not_seen: frozenset[str] = frozenset()  # as PART or PART:SIDE
    is_lesion_hidden: bool = False  # in a part that it does not name


class ExamReader:
    """Fills exam_scopes."""

    def __init__(self, matching: Matching, rules: ExamRules) -> None:
        self.matching, self.rules = matching, rules
        part_terms = {part: part for part in matching.covers}
        self.terms, self.parts = Lexicon(rules.terms), Lexicon(part_terms | rules.part_terms)
        self._description = lru_cache(CACHED)(self._read_description)
        self._remark, self._technique = lru_cache(CACHED)(self._read_remark), lru_cache(CACHED)(self._read_technique)

    def scopes(self, batch: Batch) -> pa.Table:
        """A row for each dated report of a known patient whose description names a part or a biopsy."""
        reports = batch.reports
        is_known = np.all([reports[name].is_valid().to_numpy() for name in ("patient_key", "report_time", "exam")], 0)
        if not is_known.any():
            return EXAM_SCOPES.empty
        sentences = batch.tables["sentences"]
        is_finding = ~_in_sections(sentences, *ORDER_SECTIONS) & ~batch.has_role(*BOILERPLATE)
        terms, parts = (_classes_said(batch, lexicon, is_finding) for lexicon in (self.terms, self.parts))
        events = batch.tables["events"]
        is_evidence = events["concept"].is_valid().to_numpy() & is_finding[batch.sentence_rows(events)]
        has_finding = np.bincount(batch.doc_index_of(events)[is_evidence], minlength=len(reports)) > 0
        is_own = ~_in_sections(sentences, "history", "indication", "comparison") & ~batch.has_role(REFERENCE)
        remarks = _texts_by_report(batch, is_own & _has_word(batch, self.rules.cues), with_heading=True)
        techniques = _texts_by_report(batch, _in_sections(sentences, "technique", "exam"), with_heading=False)
        is_radiology, sides = batch.reports_where("report_type", "radiology"), _sides_by_report(batch)

        exams, modalities, kept, rows = reports["exam"].to_pylist(), reports["modality"].to_pylist(), [], []
        for n in np.flatnonzero(is_known).tolist():
            exam = self._description(exams[n], modalities[n])
            is_biopsy = exam.kind == "biopsy"
            covers = exam.covers or (parts[n] if is_biopsy and len(parts[n]) == 1 else frozenset())
            if not (covers and exam.kind and (is_radiology[n] or is_biopsy)):
                continue
            said = [self._remark(text) for text in remarks.get(n, ())]
            not_seen = {part for remark in said for part in remark.not_seen}
            if any(remark.is_lesion_hidden for remark in said):
                not_seen |= covers
            has_statement = bool(has_finding[n] or terms[n])
            contrast, protocols = self._method([exams[n], *techniques.get(n, ())], "enhancement" in terms[n])
            kept.append(n)
            rows.append(
                (
                    exam.kind,
                    _joined(exam.modalities),
                    _joined(covers),
                    _joined(self._described(exam, covers, parts[n], terms[n]) if has_statement else ()),
                    _joined(not_seen),
                    exam.side or (sides.get(n) if is_biopsy else None),
                    contrast,
                    _joined(protocols),
                    has_statement and not any(remark.is_not_done for remark in said),
                )
            )
        if not rows:
            return EXAM_SCOPES.empty
        context = {name: reports[name].take(kept) for name in ("report_key", *REPORT_CONTEXT)}
        others = [name for name in EXAM_SCOPES.columns if name not in context]
        return EXAM_SCOPES.build({**context, **dict(zip(others, map(list, zip(*rows, strict=True)), strict=True))})

    def _described(
        self, exam: Description, covers: frozenset[str], parts: frozenset[str], terms: frozenset[str]
    ) -> frozenset[str]:
        """An exam speaks of the part that it is named for, and of a part within it only by saying so."""
        if "whole_exam" in terms and not exam.modalities.isdisjoint(SEE_WHOLE_REGIONS):
            return covers
        # A chest CT that speaks only of the heart says nothing of the lungs.
        is_elsewhere = "chest" not in parts and "heart" in parts
        if "skeleton" in parts:
            parts |= self.rules.skeleton
        return (covers & parts) | (exam.named - ({"chest"} if is_elsewhere else set()))

    def _method(self, texts: list[str], shows_enhancement: bool) -> tuple[str | None, set[str]]:
        """The contrast and the protocols. The technique tells what was done, and the description what was ordered."""
        (ordered, *done), protocols = zip(*map(self._technique, texts), strict=True)
        phases = set(done) - {None}
        contrast = BOTH if len(phases) > 1 or (ordered == BOTH and phases == {WITH}) else next(iter(phases), ordered)
        contrast = contrast or (WITH if shows_enhancement else None)
        met = set().union(*protocols) | (self.rules.met_by_both_phases if contrast == BOTH else set())
        return contrast, met - ({"renal_mass", "multiphase"} if contrast == WITHOUT else set())

    def _read_technique(self, text: str) -> tuple[str | None, frozenset[str]]:
        text = " ".join(text[:LONGEST_READ].replace("_", " ").split())
        return self.rules.contrast_in(text), frozenset(n for n, words in self.rules.done.items() if words.search(text))

    def _read_description(self, exam: str, modality: str | None) -> Description:
        matching, exam = self.matching, exam[:LONGEST_READ].replace("_", " ")
        named = matching.parts_in(exam)
        if self.rules.limited.search(exam) and not self.rules.complete.search(exam):
            named = {part for part in named if not matching.covers[part]} or named
        kind = "biopsy" if self.rules.biopsy.search(exam) else None if matching.procedure.search(exam) else "imaging"
        covers = matching.covered(named)
        if modality == "US" and self.rules.limited.search(exam) and "abdomen" in named:
            covers -= self.rules.beyond_limited_abdomen
        return Description(
            kind, matching.modalities_of(exam, modality), frozenset(named), frozenset(covers), side_in(exam)
        )

    def _read_remark(self, text: str) -> Remark:
        rules, text = self.rules, " ".join(text[:LONGEST_READ].split())
        if rules.consent.search(text):
            return Remark()
        is_not_done = (rules.not_done.search(text) or self.matching.not_done.search(text)) is not None
        if is_not_done and not rules.earlier.search(text):
            return Remark(is_not_done=True)
        is_lesion = rules.lesion.search(text) is not None
        limit = rules.not_judged.search(text) or (None if is_lesion else rules.not_seen.search(text))
        if not limit or rules.earlier.search(text, limit.end(), limit.end() + 25):  # "not included on the prior study"
            return Remark()
        parts, side = self.matching.parts_in(text), side_in(text)
        return Remark(False, frozenset(f"{part}:{side}" if side else part for part in parts), is_lesion and not parts)


def _joined(names: Iterable[str]) -> str | None:
    return " ".join(sorted(names)) or None


def _in_sections(sentences: pa.Table, *names: str) -> np.ndarray:
    return pc.is_in(sentences["section"], pa.array(names)).to_numpy()


def _has_word(batch: Batch, words: frozenset[str]) -> np.ndarray:
    return batch.sentences_with(batch.tokens.where(words.__contains__))


def _classes_said(batch: Batch, lexicon: Lexicon, is_read: np.ndarray) -> list[frozenset[str]]:
    """For each report, the classes of the lexicon that occur in those of its sentences that are read."""
    classes, lengths = lexicon.find(batch.tokens)
    at = np.flatnonzero(lengths)
    # The words of a section's header lie in no sentence, and go with the one that follows them in their report.
    sentences = np.searchsorted(batch.sentences.ends, at, "right")
    reports = np.append(batch.tokens.doc_index[batch.sentences.firsts], -1)[sentences]
    at = at[np.append(is_read, False)[sentences] & (reports == batch.tokens.doc_index[at])]
    is_said = np.zeros((len(batch.reports), len(lexicon.names)), bool)
    is_said[batch.tokens.doc_index[at], classes[at]] = True
    patterns, which = np.unique(is_said, axis=0, return_inverse=True)
    names = [frozenset(lexicon.names[n] for n in np.flatnonzero(pattern)) for pattern in patterns]
    return [names[n] for n in which.tolist()]


def _texts_by_report(batch: Batch, is_wanted: np.ndarray, with_heading: bool) -> dict[int, list[str]]:
    chosen = batch.tables["sentences"].select(["text", "heading"]).filter(is_wanted)
    texts = chosen["text"]
    if with_heading:
        texts = pc.binary_join_element_wise(chosen["heading"], texts, ": ", null_handling="skip")
    by_report = defaultdict(list)
    for n, text in zip(
        batch.tokens.doc_index[batch.sentences.firsts[is_wanted]].tolist(), texts.to_pylist(), strict=True
    ):
        by_report[n].append(text)
    return by_report


def _sides_by_report(batch: Batch) -> dict[int, str]:
    """The side of a report whose findings all lie on one, as those of a biopsy do."""
    findings = batch.tables["findings"]
    sided = findings.select(["report_key", "laterality"]).filter(
        pc.and_(findings["is_present"], findings["laterality"].is_valid())
    )
    sides = defaultdict(set)
    for n, side in zip(batch.doc_index_of(sided).tolist(), sided["laterality"].to_pylist(), strict=True):
        sides[n].add(side)
    return {n: side for n, (side, *others) in sides.items() if not others and side != "bilateral"}
