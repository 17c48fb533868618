"""Time the marts on a patient with very many reports, and on a giant report: python benchmarks/extremes.py

Each case runs at a third of its size and then at its full size. Where time is linear, the second figure is at most
three times the first. The figures are the CPU seconds of building the marts, and of exporting a giant report to OMOP.
"""

import json
import tempfile
import time
from collections.abc import Callable
from contextlib import redirect_stdout
from datetime import datetime, timedelta
from io import StringIO
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from corpus import write_corpus

from radevents.cli import main as command
from radevents.lake.home import Home
from radevents.pipeline.nightly import run_nightly

Nights = list[list[dict[str, object]]]  # the rows that each night brings
LOBES = ("right upper", "right middle", "right lower", "left upper", "left lower")


def chest_ct(number: int, text: str, status: str = "final") -> dict[str, object]:
    """A row of the one patient, who has an exam each day."""
    report_time = datetime(2015, 1, 1) + timedelta(days=number)
    row = {"report_id": str(number), "patient_id": "1", "report_time": report_time, "status": status}
    return {**row, "modality": "CT", "exam": "CT chest", "text": text}


def nodule(number: int) -> str:
    """A sentence about one of many lesions."""
    return f"There is a {4 + number % 400 / 10} mm nodule in the {LOBES[number % 5]} lobe (image {number})."


def patient_with_mixed_exams(size: int) -> Nights:
    """The generated corpus, as if it were all of one patient."""
    with tempfile.TemporaryDirectory() as scratch:
        write_corpus(Path(scratch) / "corpus.parquet", size)
        rows = pq.read_table(Path(scratch) / "corpus.parquet").to_pylist()
    return [[{**row, "institution": "hospital", "patient_id": "1"} for row in rows]]


def patient_with_advice_in_each_exam(size: int) -> Nights:
    """Every exam could complete the step of every earlier one."""
    text = "FINDINGS: {} No pleural effusion.\nIMPRESSION: Nodule. Recommend chest CT in 3 months."
    return [[chest_ct(number, text.format(nodule(number * 5))) for number in range(size)]]


def corrected_report_with_steps(size: int) -> Nights:
    """The correction moves every step by a sentence."""
    steps = " ".join(f"{nodule(number)} Recommend chest CT in {1 + number % 12} months." for number in range(size))
    return [[chest_ct(0, f"IMPRESSION: {steps}")], [chest_ct(0, f"IMPRESSION: No effusion. {steps}", "corrected")]]


def corrected_report_with_lesions(size: int) -> Nights:
    """Three exams show the same lesions, and the second is then corrected."""
    text = f"FINDINGS: {' '.join(map(nodule, range(size)))}\nIMPRESSION: Recommend chest CT in 3 months."
    return [[chest_ct(day, text) for day in (0, 90, 180)], [chest_ct(90, f"{text} No effusion.", "corrected")]]


CASES: dict[Callable[[int], Nights], int] = {
    patient_with_mixed_exams: 3_000,
    patient_with_advice_in_each_exam: 3_000,
    corrected_report_with_steps: 3_000,
    corrected_report_with_lesions: 500,
}


def time_marts(nights: Nights, folder: Path) -> float:
    """Those of the last night."""
    began: dict[str, float] = {}

    def note(step: str, *_: int) -> None:
        began.setdefault(step, time.process_time())

    for number, rows in enumerate(nights):
        began.clear()
        pq.write_table(pa.Table.from_pylist(rows), extract := folder / f"{number}.parquet")
        summary = run_nightly(Home(folder / "home"), [extract], progress=note)
        assert summary.status == "succeeded", summary.message
    return round(began["Checking output"] - began["Building marts"], 1)


def time_omop(folder: Path) -> float:
    """Of the export alone, without the snapshot that it is made from."""
    home = ["--home", str(folder / "home")]
    with redirect_stdout(StringIO()):
        assert not command(["snapshot", "create", "whole", "--identified", *home])
        started = time.process_time()
        assert not command(["snapshot", "export", "whole", "--format", "omop", "--out", str(folder / "omop"), *home])
    return round(time.process_time() - started, 1)


def main() -> None:
    """Print a line for each case and size."""
    for case, full_size in CASES.items():
        for size in (full_size // 3, full_size):
            with tempfile.TemporaryDirectory() as scratch:
                figures = {"marts": time_marts(case(size), Path(scratch))}
                if case is corrected_report_with_steps:
                    figures["omop"] = time_omop(Path(scratch))
            print(json.dumps({case.__name__: size, **figures}), flush=True)


if __name__ == "__main__":
    main()
