"""Score the events extractor against the size of its starter corpus: python benchmarks/corpus_size.py DATA --out PNG

It trains on a seeded quarter, half and all of the starter sentences, prints the scores and plots them. DATA holds real
text that is no part of radevents:

    reports/*.csv              report_id, text
    labels/findings.jsonl      report_id, findings: [start_char, end_char, certainty, change]
    labels/negex.jsonl         text, start_char, end_char, negated, temporality
    uw_change_of_state/*.ann   BRAT entities, named by report_id
"""

import argparse
import csv
import json
import random
import re
import shutil
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from threadpoolctl import threadpool_limits

from radevents.cache import cache_folder
from radevents.extractors import EXTRACTORS, TASKS
from radevents.extractors.batch import Batch, Ranges
from radevents.extractors.events.model import Model, train
from radevents.extractors.store import ModelStore
from radevents.extractors.training_data import TrainingData
from radevents.tables import REPORTS

SHARES = (0.25, 0.5, 1.0)


def train_on(share: float, folder: Path, sections: Any) -> int:
    """Train in a folder, and return the number of English sentences. Each share holds the smaller ones."""
    extractor, draws, count = EXTRACTORS["events"], random.Random(0), 0
    for path in extractor.folder.glob("*.toml"):
        shutil.copy(path, folder)
    for path in extractor.starter_files():
        lines = [line for line in path.read_text(encoding="utf-8").splitlines() if line.strip() and line[0] != "#"]
        if path.stem != "mentions_sv":
            lines = [line for line in lines if draws.random() < share]
            count += len(lines)
        (folder / path.name).write_text("\n".join(lines), encoding="utf-8")
    with threadpool_limits(1):
        for task in ("events", "certainty"):
            train(TrainingData(folder, TASKS[task], sorted(folder.glob("*.txt")), [], {"sections": sections}))
    return count


def batch_of(texts: dict[str, str], models: list[Any]) -> Batch:
    rows = [{"report_key": key, "text": text, "language": "en"} for key, text in texts.items()]
    return Batch(REPORTS.from_rows(rows)).through(models)


def read_lines(path: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def f1(gold: set[Any], predicted: set[Any]) -> float:
    return 200 * len(gold & predicted) / (len(gold) + len(predicted))


def score_findings(data: Path, texts: dict[str, str], models: list[Any]) -> float:
    """The share of findings that are found with the right certainty and change."""
    gold = [(row["report_id"], f) for row in read_lines(data / "labels/findings.jsonl") for f in row["findings"]]
    answers = {}
    for event in reversed(batch_of({key: texts[key] for key, _ in gold}, models).tables["events"].to_pylist()):
        certainty = "hypothetical" if event["temporality"] == "hypothetical" else event["certainty"]
        for at in range(event["attr_start"] or 0, event["attr_end"] or 0):
            answers[event["report_key"], at] = certainty, event["change"]
    return 100 * sum(answers.get((k, f["start_char"])) == (f["certainty"], f["change"]) for k, f in gold) / len(gold)


def score_entities(data: Path, texts: dict[str, str], models: list[Any]) -> float:
    """F1 of the exact spans of Attr, Loc and Val."""
    gold = {
        (path.stem, kind, int(start), int(end))
        for path in data.glob("uw_change_of_state/*.ann")
        for kind, start, end in re.findall(r"^T\d+\t(Attr|Loc|Val) (\d+) (\d+)", path.read_text("utf-8"), re.M)
    }
    entities = batch_of({key: texts[key] for key, *_ in gold}, models).tables["entities"]
    rows = entities.select(["report_key", "type", "start_char", "end_char"]).to_pylist()
    return f1(gold, {tuple(row.values()) for row in rows if row["type"] in ("Attr", "Loc", "Val")})


def score_conditions(data: Path, sections: Any, model: Model) -> dict[str, float]:
    """F1 of negation, and of being historical or hypothetical."""
    gold = read_lines(data / "labels/negex.jsonl")
    batch = batch_of({str(n): row["text"] for n, row in enumerate(gold)}, [sections])
    places = np.array([(n, row["start_char"], row["end_char"]) for n, row in enumerate(gold)])
    answers = model.assess(batch, Ranges(*batch.tokens.covering(*places.T)), "en").to_pylist()
    negated = {n for n, row in enumerate(answers) if row["certainty"].endswith("negative")}
    times = (
        {(n, row["temporality"]) for n, row in enumerate(rows) if row["temporality"] != "current"}
        for rows in (gold, answers)
    )
    return {"negation": f1({n for n, row in enumerate(gold) if row["negated"]}, negated), "temporality": f1(*times)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--out", type=Path, default=Path("corpus_size.png"))
    arguments, store = parser.parse_args(), ModelStore(cache_folder())
    sections, data = store.load("sections", store.starter_models()["sections"]), arguments.data
    texts: dict[str, str] = {}
    for path in data.glob("reports/*.csv"):
        with path.open(newline="", encoding="utf-8") as file:
            texts |= {row["report_id"]: row["text"] for row in csv.DictReader(file)}
    scores = {}
    for share in SHARES:
        with tempfile.TemporaryDirectory() as scratch:
            started = time.process_time()
            size = train_on(share, Path(scratch), sections)
            seconds, model = time.process_time() - started, Model(Path(scratch), {})
            scores[size] = {
                "findings": score_findings(data, texts, [sections, model]),
                "entities": score_entities(data, texts, [sections, model]),
                **score_conditions(data, sections, model),
            }
        row = {"sentences": size, "training_seconds": seconds, **scores[size]}
        print(json.dumps({name: round(value, 1) for name, value in row.items()}))
    figure = Figure(figsize=(10, 2.6), layout="constrained")
    for axes, name in zip(figure.subplots(1, len(scores[size])), scores[size], strict=True):
        axes.plot(list(scores), [row[name] for row in scores.values()], marker="o")
        axes.set(title=name, xlabel="starter sentences")
    figure.savefig(arguments.out, dpi=90)


if __name__ == "__main__":
    main()
