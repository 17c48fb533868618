"""Time extraction beside medspaCy and beside CRFsuite's own tagger, in one run: python benchmarks/compare.py EXTRACT

Rates are reports per CPU second, with models loaded. Much of ours loads at first use, such as the second reader, so
a few generated reports are read first. medspaCy runs in an environment of its own, which uv makes.
"""

import argparse
import json
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from corpus import write_corpus

import radevents
from radevents.cache import cache_folder
from radevents.extractors import EXTRACTORS
from radevents.extractors.batch import Batch
from radevents.extractors.events.forest import SentenceFeatures
from radevents.extractors.events.gold import as_forest
from radevents.extractors.events.tuples import TYPE_NAMES
from radevents.extractors.store import ModelStore
from radevents.ingest.files import read_files
from radevents.learn.tagger import bio_tags, crfsuite_items, fit_crfsuite
from radevents.settings import Source
from radevents.text.trees import read_trees

LOADS_EVERYTHING = """HISTORY: Cough for 3 days after surgery on 2 March 2024, and fever since yesterday.
Admitted on Monday with pain and dyspnea, then treated with antibiotics and oxygen, before a biopsy and chemotherapy.
FINDINGS: New 8 mm left nodule, possibly pneumonia. No effusion. No effusion.
IMPRESSION: Recommend CT in 6 months."""
PEER = ["uv", "run", "--quiet", "--no-project", "--python=3.11", "--with=medspacy==1.3.1", "--with=numpy<2"]


def cpu_seconds(work: Callable[[], object]) -> float:
    started = time.process_time()
    work()
    return time.process_time() - started


def crfsuite_seconds(reports: pa.Table) -> float:
    """Only the event tagger, with the same features, a sentence at a time."""
    store = ModelStore(cache_folder())
    models = store.load_all(store.starter_models())
    lexicons, files = models["events"].reader.lexicons, EXTRACTORS["events"].starter_files()
    tokens, sentences, gold, _ = as_forest(read_trees(p for p in files if "mentions" not in p.stem), TYPE_NAMES)
    columns, bounds, _ = SentenceFeatures(tokens, sentences, lexicons).columns()
    tags = bio_tags(len(tokens), zip(*gold.spans, np.array(TYPE_NAMES)[gold.types], strict=True))
    codes: dict[tuple[str, int, str], str] = {}
    crf = fit_crfsuite(columns, bounds, tags, codes, 0.05, 0.3)
    batch = Batch(reports).through([models["sections"]])
    return cpu_seconds(
        lambda: crf.predict(
            crfsuite_items(*SentenceFeatures(batch.tokens, batch.sentences, lexicons).columns()[:2], codes)
        )
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("extract", type=Path, help="its first 10,000 rows are timed")
    with tempfile.TemporaryDirectory() as scratch:
        rows = pa.table(next(read_files([parser.parse_args().extract], Source(), Path(scratch))).columns)
        write_corpus(Path(scratch) / "rehearsal.parquet", reports=150)
        radevents.extract(pq.read_table(Path(scratch) / "rehearsal.parquet"))
    radevents.extract(pa.table({"report_id": ["1"], "exam": ["XR chest"], "text": [LOADS_EVERYTHING]}))
    seconds = {"radevents": cpu_seconds(lambda: radevents.extract(rows))}
    texts, script = json.dumps(rows["text"].to_pylist()), Path(__file__).with_name("medspacy_baseline.py")
    seconds["medspacy"] = float(
        subprocess.run([*PEER, script], input=texts, capture_output=True, text=True, check=True).stdout.split()[-1]
    )
    seconds["crfsuite_tagger_alone"] = crfsuite_seconds(radevents.extract(rows)["reports"])
    singles = [cpu_seconds(lambda n=n: radevents.extract(rows.slice(n, 1))) for n in range(min(100, len(rows)))]  # type: ignore[misc]
    rates = {name: round(len(rows) / spent) for name, spent in seconds.items()}
    ratio, one = seconds["medspacy"] / seconds["radevents"], 1000 * statistics.median(singles)
    print(
        json.dumps({"reports": len(rows), **rates, "times_medspacy": round(ratio, 1), "one_report_ms": round(one, 1)})
    )


if __name__ == "__main__":
    main()
