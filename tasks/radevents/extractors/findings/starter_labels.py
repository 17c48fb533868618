"""Read the starter labels, in which [nodule|1] marks a mention of finding 1. One with no mark stands by itself."""

from collections.abc import Iterable
from pathlib import Path

from radevents.extractors.findings import MARK, SAME
from radevents.text.labels import Label, Link, Mark
from radevents.text.markup import read_markup


def read_starter(paths: Iterable[Path]) -> list[Label]:
    """One label per report. The third field of its header is the exam's body region."""
    labels = []
    for report in read_markup(paths):
        firsts: dict[str, int] = {}
        links = [Link(SAME, firsts.setdefault(span.label, n), n) for n, span in enumerate(report.entities)]
        row = {"report_key": report.origin, "text": report.text, "language": "en", "report_type": "radiology"}
        row |= {"modality": report.modality, "exam": report.exam, "body_region": report.setting}
        marks = [Mark(span.start, span.end, MARK) for span in report.entities]
        labels.append(
            Label("findings", row, 0, len(report.text), marks=marks, links=[k for k in links if k.head != k.child])
        )
    return labels
