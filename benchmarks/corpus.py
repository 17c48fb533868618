"""Generate a corpus for timing, from the starter reports' sentences: python benchmarks/corpus.py FILE.parquet SIZE"""

import random
import re
import sys
from collections import defaultdict
from datetime import datetime, timedelta
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from radevents.extractors import EXTRACTORS
from radevents.text.markup import read_markup

# The mix of the published study's 745,077 reports, which averaged 17 sentences.
MODALITIES = {"CR": 56, "CT": 20, "US": 9, "MR": 7, "RF": 4, "NM": 2, "MG": 1, "PT": 1}
SHARE_WITH_ADVICE = 0.07
PLAIN_SENTENCE = re.compile(r"(?<=\. )[A-Z][^.:\n]{15,200}\.(?=\s)")
MEASURED = ("as on image {}", "measuring {} mm", "on series {}")


def write_corpus(path: Path, reports: int, seed: int = 0) -> None:
    """Each seed gives other reports, of the same patients. Two sentences in five are made distinct by numbers."""
    chance = random.Random(seed)
    exams, advice = defaultdict(list), []
    findings: dict[str, list[str]] = defaultdict(list)
    for report in read_markup(EXTRACTORS["recommendations"].starter_files()):
        advised = [report.text[s.start : s.end] for s in report.sentences if s.label != "near_miss"]
        advice += advised
        exams[report.modality].append(report.exam)
        # Out of its block, a line of a pasted guideline would be advice, and so may an unlabelled sentence.
        others = [report.text[span.start : span.end] for span in report.blocks] + advised
        findings[report.modality] += [
            s for s in PLAIN_SENTENCE.findall(report.text) if not (report.is_partial or any(s in o for o in others))
        ]

    def sentences(modality: str, count: int) -> str:
        return " ".join(
            f"{s[:-1]}, {chance.choice(MEASURED).format(chance.randrange(1, 100))} ({chance.randrange(999)})."
            if chance.random() < 0.45
            else s
            for s in chance.choices(findings[modality], k=count)
        )

    def row(number: int) -> dict[str, object]:
        [modality] = chance.choices(list(MODALITIES), list(MODALITIES.values()))
        exam, count = (
            chance.choice(exams[modality]),
            chance.randint(4, 10) if modality == "CR" else chance.randint(10, 26),
        )
        ending = f" {chance.choice(advice)}" if chance.random() < SHARE_WITH_ADVICE else ""
        return {
            "report_id": f"{seed}-{number}",
            "institution": f"hospital_{number % 3}",
            "patient_id": str(chance.randrange(60_000)),
            "report_time": datetime(2020, 1, 1) + timedelta(minutes=chance.randrange(3_000_000)),
            "modality": modality,
            "exam": exam,
            "setting": chance.choice(["emergency", "inpatient", "outpatient"]),
            "text": f"EXAM: {exam}\nINDICATION: Pain.\nCOMPARISON: None.\nFINDINGS: {sentences(modality, count)}\n"
            f"IMPRESSION: {sentences(modality, 2)}{ending}",
        }

    with pq.ParquetWriter(path, pa.Table.from_pylist([row(0)]).schema) as writer:
        for first in range(0, reports, 10_000):
            writer.write(pa.Table.from_pylist([row(n) for n in range(first, min(first + 10_000, reports))]))


if __name__ == "__main__":
    write_corpus(Path(sys.argv[1]), int(sys.argv[2]))
