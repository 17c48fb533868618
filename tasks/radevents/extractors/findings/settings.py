"""What each sentence's heading and exam say of the place."""

from typing import NamedTuple

import numpy as np

from radevents.extractors.events.sides import BILATERAL
from radevents.extractors.findings.reports import Reports
from radevents.extractors.findings.spans import Spans
from radevents.extractors.findings.terms import ANY_ORGAN, TermIndex

RADIOGRAPHS = ("CR", "DX")
REGIONS_WITH_A_SIDE = ("extremity", "breast")


class Settings(NamedTuple):
    """Columns with a row for each of some sentences. Texts are numbers in a TermIndex, and 0 is none."""

    heading: np.ndarray
    organ_heading: np.ndarray  # its last part, if that names an organ, and else the whole
    site_heading: np.ndarray  # "Lungs and airways" is no site, though "L4-L5" and "Nodule 2 > Lingula" are
    level_heading: np.ndarray  # if it names a level of the spine
    heading_side: np.ndarray
    exam: np.ndarray
    exam_side: np.ndarray
    exam_organ: np.ndarray
    reaches_abdomen: np.ndarray  # whether the exam does


def settings_of(reports: Reports, index: TermIndex, sentences: np.ndarray) -> Settings:
    """The settings of some sentences. Their headings and exams are added to the index."""
    batch = reports.batch
    headings, exams = batch.coded(reports.layout, "heading"), batch.coded(batch.reports, "exam")
    names = [name or "" for name in (*headings.values, *exams.values)]
    heading_names, count = names[: len(headings.values)], len(headings.values)
    texts = index.add(Spans.of([*names, *(name.rpartition(">")[2] for name in heading_names)]))
    whole, of_exams, last_parts = texts[:count], texts[count : len(names)], texts[len(names) :]
    sides = reports.sides.of_texts(names)

    whole = whole * np.array([name != "" for name in heading_names], bool)
    organ_heading = np.where(index.organ_sets[last_parts], last_parts, whole)
    site_heading = whole * (index.term_counts(last_parts) <= 1)
    level_heading = site_heading * reports.wording.is_said_in("at_level", Spans.of(heading_names))

    # A chest radiograph's description names no finer place, and is worded in hundreds of ways.
    is_plain = batch.reports_where("body_region", "chest") & batch.reports_where("modality", *RADIOGRAPHS)
    exam = of_exams[exams.codes] * ~is_plain
    reaches_abdomen = reports.wording.is_said_in("reaches_abdomen", Spans.of(names[count:]))[exams.codes]
    exam_sides = _exam_sides(reports, sides[count:][exams.codes])
    of_reports = exam, exam_sides, _exam_organs(reports, index, exam), reaches_abdomen
    heading, report = headings.codes[sentences].astype(np.int64), reports.report_of_sentence[sentences].astype(np.int64)
    return Settings(
        *(column[heading] for column in (whole, organ_heading, site_heading, level_heading, sides)),
        *(column[report] for column in of_reports),
    )


def _exam_sides(reports: Reports, in_names: np.ndarray) -> np.ndarray:
    """The side of each exam of a limb or breast. Its title or technique often has the side that its code lacks."""
    describing = (reports.in_sections(("exam", "technique")) & (reports.only_sides > 0)).nonzero()[0][::-1]
    described = np.zeros(len(in_names), np.int64)
    described[reports.report_of_sentence[describing]] = reports.only_sides[describing]
    sides = np.where(in_names, in_names, described)
    return sides * (reports.batch.reports_where("body_region", *REGIONS_WITH_A_SIDE) & (sides != BILATERAL))


def _exam_organs(reports: Reports, index: TermIndex, exams: np.ndarray) -> np.ndarray:
    """A coronary CT is of the heart, though its region is the chest. One of chest and spine is of the lungs."""
    anatomy, regions = reports.anatomy, reports.batch.coded(reports.batch.reports, "body_region")
    of_region = np.array([anatomy.regions.get(region, 0) for region in regions.values], np.int64)[regions.codes]
    named = index.organ(exams, np.full(len(exams), ANY_ORGAN))
    is_added = (of_region > 0) & anatomy.is_in["added_to_exams"][named]
    return np.where((index.organ_sets[exams] == 1 << named) & ~is_added, named, of_region)
