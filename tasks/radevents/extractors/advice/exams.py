"""What each exam could answer: whether it was done, with what contrast and protocol, and which parts it speaks of.

Its description says what it was meant to cover. Its findings and impression say what it did; history and comparison
are about other exams, and are not read.
"""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import compress
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from radevents.extractors.advice import EXAM_SCOPES
from radevents.extractors.advice.clauses import on_one_line
from radevents.extractors.advice.matching import Matching, Parts, joined, side_in
from radevents.extractors.advice.policy import BOTH, WITH, WITHOUT, ExamRules
from radevents.extractors.batch import Batch
from radevents.extractors.rows import CACHED, columns_of, grouped
from radevents.extractors.sections import BOILERPLATE, ORDER_SECTIONS, REFERENCE
from radevents.learn.distinct import each_distinct
from radevents.tables import REPORT_CONTEXT, TEXT
from radevents.text.lexicon import Lexicon

SEE_WHOLE_REGIONS = frozenset(("CT", "MR", "PT"))
LONGEST_READ = 600  # characters of a sentence or a description


class Description(NamedTuple):
    """What an exam's description says."""

    kind: str | None  # None for a procedure that closes nothing, such as an injection
    modalities: frozenset[str]
    named: Parts
    covers: Parts
    side: str | None


class Remark(NamedTuple):
    """What one sentence says against its exam."""

    is_not_done: bool = False
    not_seen: frozenset[str] = frozenset()  # as PART or PART:SIDE
    is_lesion_hidden: bool = False  # in a part that it does not name


class Technique(NamedTuple):
    """What a description or a sentence says of how its exam was done."""

    contrast: str | None
    protocols: frozenset[str]


NO_REMARK = Remark()


class ExamReader:
    """Fills exam_scopes. Sets of parts are held as tables of [exam, part], whose columns are `part_names`."""

    def __init__(self, matching: Matching, rules: ExamRules) -> None:
        self.matching, self.rules = matching, rules
        terms = dict.fromkeys(sorted(matching.covered(frozenset(matching.covers))), "")
        terms |= {part: part for part in matching.covers} | rules.part_terms
        self.terms, self.parts = Lexicon(rules.terms), Lexicon(terms)
        self.part_names = self.parts.names
        remembered = lru_cache(CACHED)
        self._description, self._remark = remembered(self._read_description), remembered(self._read_remark)
        self._method, self._technique = remembered(self._read_method), remembered(self._read_technique)
        self._as_row, self._as_text = remembered(self._row_of_parts), remembered(self._text_of_row)

    def scopes(self, batch: Batch) -> pa.Table:
        """A row for each dated report of a known patient whose description names a part or a biopsy."""
        reports = batch.reports
        is_known = np.all([reports[name].is_valid().to_numpy() for name in ("patient_key", "report_time", "exam")], 0)
        if not is_known.any():
            return EXAM_SCOPES.empty
        is_finding = ~batch.in_sections(*ORDER_SECTIONS) & ~batch.has_role(*BOILERPLATE)
        terms, parts = (_classes_said(batch, lexicon, is_finding) for lexicon in (self.terms, self.parts))
        distinct, which = each_distinct(self._description, *(reports[c].combine_chunks() for c in ("exam", "modality")))
        kinds = np.array([exam.kind for exam in distinct], object)
        is_biopsy, is_imaging = (kinds == "biopsy")[which], (kinds == "imaging")[which]
        covers = self._as_table(exam.covers for exam in distinct)[which]
        is_placed_by_findings = is_biopsy & ~covers.any(axis=1) & (parts.sum(axis=1) == 1)
        covers[is_placed_by_findings] = parts[is_placed_by_findings]
        is_exam = is_biopsy | (is_imaging & batch.reports_where("report_type", "radiology"))
        kept = np.flatnonzero(is_known & is_exam & covers.any(axis=1))
        if not len(kept):
            return EXAM_SCOPES.empty

        events, has_statement = batch.tables["events"], terms.sum(axis=1) > 0
        is_evidence = events["concept"].is_valid().to_numpy() & is_finding.take(batch.sentence_rows(events))
        has_statement[batch.doc_index_of(events)[is_evidence]] = True
        described = self._described(distinct, which, covers, parts, terms) & has_statement[:, None]
        is_not_done, not_seen = self._limits(batch, covers)
        sides = np.array([exam.side for exam in distinct], object)[which]
        for report, side in _sides_of_findings(batch, is_biopsy).items():
            sides[report] = sides[report] or side
        contrasts, protocols = self._methods(batch, kept, terms[:, self.terms.names.index("enhancement")])
        return EXAM_SCOPES.build(
            {
                **{name: reports[name].take(kept) for name in ("report_key", *REPORT_CONTEXT)},
                "kind": kinds[which[kept]],
                "modalities": pa.array([joined(exam.modalities) for exam in distinct], TEXT).take(which[kept]),
                "covers": self._as_texts(covers[kept]),
                "described": self._as_texts(described[kept]),
                "not_seen": not_seen[kept],
                "exam_side": sides[kept],
                "contrast": contrasts,
                "protocols": protocols,
                "was_done": (has_statement & ~is_not_done)[kept],
            }
        )

    def _described(
        self, exams: Sequence[Description], which: np.ndarray, covers: np.ndarray, parts: np.ndarray, terms: np.ndarray
    ) -> np.ndarray:
        """An exam speaks of the part that it is named for, and of a part within it only by saying so."""
        chest, heart, skeleton = (
            parts[:, self._as_row(frozenset([name]))].any(axis=1) for name in ("chest", "heart", "skeleton")
        )
        parts = parts | np.outer(skeleton, self._as_row(self.rules.skeleton))
        # A chest CT that speaks only of the heart says nothing of the lungs.
        is_passed_over = np.outer(heart & ~chest, self._as_row(frozenset(["chest"])))
        named = self._as_table(exam.named for exam in exams)[which] & ~is_passed_over
        sees_all = np.array([not exam.modalities.isdisjoint(SEE_WHOLE_REGIONS) for exam in exams])[which]
        is_whole = sees_all & terms[:, self.terms.names.index("whole_exam")]
        return np.where(is_whole[:, None], covers, (covers & parts) | named)

    def _limits(self, batch: Batch, covers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each report, whether it says that its exam was not done, and the parts that it says were not seen."""
        is_of_exam = ~batch.in_sections("history", "indication", "comparison") & ~batch.has_role(REFERENCE)
        cued = np.flatnonzero(is_of_exam & batch.sentences_with(batch.tokens.among(self.rules.cues)))
        headings, texts = columns_of(batch.tables["sentences"], ("heading", "text"), cued)
        is_not_done, unseen = np.zeros(len(covers), bool), dict[int, set[str]]()
        for report, heading, text in zip(batch.report_of_sentence[cued].tolist(), headings, texts, strict=True):
            remark = self._remark((text if heading is None else f"{heading}: {text}")[:LONGEST_READ])
            if remark is not NO_REMARK:
                is_not_done[report] |= remark.is_not_done
                hidden = compress(self.part_names, covers[report].tolist()) if remark.is_lesion_hidden else ()
                unseen.setdefault(report, set()).update(remark.not_seen, hidden)
        not_seen = np.full(len(covers), None)
        not_seen[list(unseen)] = [joined(parts) for parts in unseen.values()]
        return is_not_done, not_seen

    def _methods(self, batch: Batch, kept: np.ndarray, shows_enhancement: np.ndarray) -> list[list[str | None]]:
        """The contrast of each of those reports, and its protocols."""
        which = np.flatnonzero(batch.in_sections("technique", "exam"))
        techniques = grouped(batch.report_of_sentence[which], *columns_of(batch.tables["sentences"], ["text"], which))
        [exams] = columns_of(batch.reports, ["exam"], kept)
        methods = [
            self._method(
                shows,
                self._technique(exam[:LONGEST_READ]),
                *[self._technique(t[:LONGEST_READ]) for t in techniques[report]],
            )
            for report, exam, shows in zip(kept.tolist(), exams, shows_enhancement[kept].tolist(), strict=True)
        ]
        return list(map(list, zip(*methods, strict=True)))

    def _read_method(self, shows_enhancement: bool, *techniques: Technique) -> tuple[str | None, str | None]:
        """The first technique is what the description ordered, and the others tell what was done."""
        (ordered, *done), protocols = zip(*techniques, strict=True)
        phases = set(done) - {None}
        contrast = BOTH if len(phases) > 1 or (ordered == BOTH and phases == {WITH}) else next(iter(phases), ordered)
        contrast = contrast or (WITH if shows_enhancement else None)
        met = set().union(*protocols) | (self.rules.met_by_both_phases if contrast == BOTH else set())
        return contrast, joined(met - ({"renal_mass", "multiphase"} if contrast == WITHOUT else set()))

    def _row_of_parts(self, parts: Parts) -> np.ndarray:
        return np.array([name in parts for name in self.part_names])

    def _as_table(self, sets: Iterable[Parts]) -> np.ndarray:
        return np.array(list(map(self._as_row, sets)))

    def _text_of_row(self, row: bytes) -> str | None:
        return joined(compress(self.part_names, row))

    def _as_texts(self, table: np.ndarray) -> list[str | None]:
        return list(map(self._as_text, table.view(f"V{table.shape[1]}")[:, 0].tolist()))

    def _read_technique(self, text: str) -> Technique:
        text = on_one_line(text.replace("_", " "))
        return Technique(self.rules.contrast_in(text), frozenset(self.rules.done.names_in(text)))

    def _read_description(self, exam: str | None, modality: str | None) -> Description:
        matching, exam = self.matching, (exam or "")[:LONGEST_READ].replace("_", " ")
        named = matching.parts_in(exam)
        if self.rules.limited.search(exam) and not self.rules.complete.search(exam):
            named = frozenset(part for part in named if not matching.covers[part]) or named
        kind = "biopsy" if self.rules.biopsy.search(exam) else None if matching.procedure.search(exam) else "imaging"
        covers = matching.covered(named)
        if modality == "US" and self.rules.limited.search(exam) and "abdomen" in named:
            covers -= self.rules.beyond_limited_abdomen
        return Description(kind, matching.modalities_of(exam, modality), named, covers, side_in(exam))

    def _read_remark(self, text: str) -> Remark:
        rules, text = self.rules, on_one_line(text)
        if (rules.not_done.search(text) or self.matching.not_done.search(text)) and not rules.earlier.search(text):
            return NO_REMARK if rules.consent.search(text) else Remark(is_not_done=True)
        unjudged = rules.not_judged.search(text)
        if not (limit := unjudged or rules.not_seen.search(text)) or rules.consent.search(text):
            return NO_REMARK
        is_lesion = rules.lesion.search(text) is not None
        if is_lesion and not unjudged:  # a lesion that is not seen has gone
            return NO_REMARK
        if rules.earlier.search(text, limit.end(), limit.end() + 25):  # "not included on the prior study"
            return NO_REMARK
        parts, side = self.matching.parts_in(text), side_in(text)
        return Remark(False, frozenset(f"{part}:{side}" if side else part for part in parts), is_lesion and not parts)


def _classes_said(batch: Batch, lexicon: Lexicon, is_read: np.ndarray) -> np.ndarray:
    """[report, class]: whether the class occurs in those of the report's sentences that are read."""
    phrases = lexicon.phrases_in(batch.tokens)
    # The words of a section's header lie in no sentence, and go with the one that follows them in their report.
    sentences, reports = (
        np.searchsorted(batch.sentences.ends, phrases.firsts, "right"),
        batch.tokens.doc_index[phrases.firsts],
    )
    is_counted = np.append(np.where(is_read, batch.report_of_sentence, -1), -1)[sentences] == reports
    is_said = np.zeros((len(batch.reports), len(lexicon.names)), bool)
    is_said[reports[is_counted], phrases.classes[is_counted]] = True
    return is_said


def _sides_of_findings(batch: Batch, is_wanted: np.ndarray) -> dict[int, str]:
    """The side of each wanted report whose findings all lie on one, as those of a biopsy do."""
    findings = batch.tables["findings"]
    reports = batch.doc_index_of(findings)
    is_sided = findings["is_present"].to_numpy() & findings["laterality"].is_valid().to_numpy()
    which = np.flatnonzero(is_sided & is_wanted.take(reports))
    sides = grouped(reports[which], *columns_of(findings, ["laterality"], which))
    return {report: named[0] for report, named in sides.items() if set(named) in ({"left"}, {"right"})}
