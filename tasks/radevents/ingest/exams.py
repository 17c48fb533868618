"""Infer what an extract leaves out about the exam."""

import re
from functools import lru_cache

from radevents.vocabulary import VOCABULARY

MODALITIES, REGIONS = (
    {name: re.compile(rf"\b(?:{pattern})\b") for name, pattern in VOCABULARY["exams"][part].items()}
    for part in ("modality", "body_region")
)
LABORATORY = "it is a laboratory or pathology report"
LABORATORY_SECTIONS = frozenset(VOCABULARY["laboratory"]["sections"].split())
HYBRID = re.compile(VOCABULARY["exams"]["hybrid"], re.I)
EXAM_HEADER = re.compile(
    r"(?:^|(?<=[\n.]))[ \t]*(?i:exam|examination|study|procedure)[ \t]*:\s*"
    r"(?![A-Z ]+:)([^\n:]{2,120}?)(?=[.;]?[ \t]*(?:[\r\n]|$)|\. |\.?\s+(?:[A-Z]{4,}|[A-Z][a-z]+):)"
)
TITLE = re.compile(r"\s*([^\n.:]{2,60}?)[ \t]*\r?\n")


@lru_cache(maxsize=20_000)
def modality_of(exam: str) -> str | None:
    """The DICOM code of the modality that a description names."""
    exam = exam.lower().replace("_", " ")
    return next((name for name, pattern in MODALITIES.items() if pattern.search(exam)), None)


@lru_cache(maxsize=20_000)
def region_of(exam: str) -> str | None:
    """The first body region that a description names."""
    exam = exam.lower().replace("_", " ")
    named = [(m.start(), -m.end(), name) for name, pattern in REGIONS.items() if (m := pattern.search(exam))]
    return min(named)[2] if named else None


@lru_cache(maxsize=20_000)
def modality_of_exam(code: str | None, sent: str | None, exam: str | None) -> str | None:
    """From the code that the sent value has, else from that value's words or the exam's. A PET/CT is sent as CT."""
    described = exam and modality_of(exam)
    if described and code in ("CT", "MR", "NM") and HYBRID.search(exam or ""):
        return described
    return code or (sent and modality_of(sent)) or described or ("OT" if sent else None)


def exam_in(text: str) -> str | None:
    """What follows a header such as EXAM near the top, else a title line that names a modality and a region."""
    if named := EXAM_HEADER.search(text, 0, 400):
        return named[1]
    title = TITLE.match(text, 0, 200)
    return title[1] if title and modality_of(title[1]) and region_of(title[1]) else None
