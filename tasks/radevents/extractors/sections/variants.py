"""Write a labelled report in other ways that mean the same, with its labels moved along.

Training learns from a seeded sample of them, and the tests check that the answer does not change.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import accumulate
from pathlib import Path
from random import Random

from radevents.text.lexicon import read_toml
from radevents.text.markup import LabelledReport, Span
from radevents.text.variants import Edit, abbreviations, contractions, edited, line_breaks, misspelling

LONG_WORD = re.compile(r"[A-Za-z]{8,}")
SHARE_MISSPELT = 0.1  # of long words
SHARE_JOINED = 0.4  # of unmarked sentences
PLAIN_SENTENCE = re.compile(r"(?:^|(?<=[.:] ))([A-Z][^.:\n]{8,}[a-z]{3})\. (?=[A-Z][a-z ])", re.M)
SENTENCE_GAP = re.compile(r"(?<=[a-z]{4}\.) (?=[A-Z][a-z])")


class ReportVariants:
    """Each public method but `mixed` takes a report, and is one kind of variant."""

    def __init__(self, folder: Path, seed: int) -> None:
        self.source, self.random = read_toml(folder / "variants.toml"), Random(seed)

    def contracted(self, report: LabelledReport) -> LabelledReport:
        """As in "I wouldn't advise it"."""
        return _moved(report, contractions(report.text, self.source["contractions"]))

    def abbreviated(self, report: LabelledReport) -> LabelledReport:
        """As in "Rec. CT in 6 mo"."""
        edits = abbreviations(report.text, self.source["abbreviations"], self.random)
        is_capital = [report.text[edit.start].isupper() for edit in edits]
        return _moved(
            report,
            [e._replace(words=e.words.capitalize()) if up else e for e, up in zip(edits, is_capital, strict=True)],
        )

    def misspelt(self, report: LabelledReport) -> LabelledReport:
        """With a slip in some of the long words, headers included."""
        words = [word for word in LONG_WORD.finditer(report.text) if self.random.random() < SHARE_MISSPELT]
        return _moved(report, [misspelling(report.text, *word.span(), self.random) for word in words])

    def in_capitals(self, report: LabelledReport) -> LabelledReport:
        """As older systems print."""
        return replace(report, text=report.text.upper()) if report.text.isascii() else report

    def in_lower_case(self, report: LabelledReport) -> LabelledReport:
        """As some exports leave it."""
        return replace(report, text=report.text.lower()) if report.text.isascii() else report

    def wrapped(self, report: LabelledReport) -> LabelledReport:
        """Broken into lines at a fixed width."""
        return _moved(report, line_breaks(report.text, self.random.randrange(64, 90)))

    def without_blank_lines(self, report: LabelledReport) -> LabelledReport:
        """As an interface that drops empty lines leaves it."""
        return _moved(report, [Edit(*gap.span(), "\n") for gap in re.finditer(r"\n\s*\n", report.text)])

    def as_list(self, report: LabelledReport) -> LabelledReport:
        """With a line and a bullet for each sentence of the findings and the impression."""
        bullet = self.random.choice(self.source["joints"]["bullets"])
        bodies = [section for section in report.sections if section.label in ("findings", "impression")]
        gaps = [gap for body in bodies for gap in SENTENCE_GAP.finditer(report.text, body.start, body.end)]
        return _moved(report, [Edit(*gap.span(), f"\n{bullet}") for gap in gaps])

    def run_on(self, report: LabelledReport) -> LabelledReport:
        """With some sentences joined to an unmarked one before them. The whole takes the second one's mark."""
        edits: list[Edit] = []
        text, marked = report.text, {sentence.start: sentence for sentence in report.sentences}
        taken = [*report.sentences, *report.blocks]
        for first in PLAIN_SENTENCE.finditer(text):
            is_free = not any(span.start < first.end(1) and first.start(1) < span.end for span in taken)
            is_in_block = any(block.start <= first.end() < block.end for block in report.blocks)
            is_after_join = edits and edits[-1].start == first.start(1)
            if (
                is_free
                and not is_in_block
                and not is_after_join
                and (first.end() in marked or self.random.random() < SHARE_JOINED)
            ):
                edits.append(Edit(first.end(1), first.end(), self.random.choice(self.source["joints"]["run_on"])))
                edits.append(Edit(first.end(), first.end() + 1, text[first.end()].lower()))
                if first.end() in marked:
                    marked[first.end()] = marked[first.end()]._replace(start=first.start(1))
        return _moved(replace(report, sentences=list(marked.values())), edits)

    def mixed(self, reports: Sequence[LabelledReport], chances: dict[str, float]) -> list[LabelledReport]:
        """Each report, through each of the named kinds by its chance."""
        varied = []
        for report in reports:
            for kind, chance in chances.items():
                report = getattr(self, kind)(report) if self.random.random() < chance else report
            varied.append(report)
        return varied


def _moved(report: LabelledReport, edits: Iterable[Edit]) -> LabelledReport:
    """The edited report. A span that starts or ends inside an edit takes in all of it."""
    edits = sorted(edits)
    shifts = [0, *accumulate(len(words) - (end - start) for start, end, words in edits)]
    starts, ends = [edit.start for edit in edits], [edit.end for edit in edits]

    def move(span: Span) -> Span:
        first, last = bisect_right(ends, span.start), bisect_left(starts, span.end)
        start = min(span.start, starts[first]) if first < len(edits) else span.start
        end = max(span.end, ends[last - 1]) if last else span.end
        return Span(start + shifts[first], end + shifts[last], span.label)

    return replace(
        report,
        text=edited(report.text, edits),
        sections=list(map(move, report.sections)),
        sentences=list(map(move, report.sentences)),
        blocks=list(map(move, report.blocks)),
        entities=list(map(move, report.entities)),
    )
