"""Write a snapshot's reports and folds, and the tables that the home's models extract from those reports."""

import multiprocessing
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

from radevents.extractors.all_tables import extract_tables
from radevents.extractors.store import Fingerprints, ModelStore
from radevents.pipeline.nightly import WORTH_A_POOL
from radevents.snapshots.deidentify import Rules, deidentify
from radevents.snapshots.leak_check import check_reports, check_tables
from radevents.tables import REPORTS, TEXT

CHUNK_REPORTS = 2_000
FOLDS = ("collection", "fold")
Tables = dict[str, pa.Table]


@dataclass(frozen=True)
class Work:
    """What a worker does with a chunk of reports: de-identify them, extract their tables, and check for leaks."""

    store: ModelStore
    fingerprints: Fingerprints
    rules: Rules | None  # None for an identified snapshot

    def __call__(self, chunk: pa.Table) -> Tables:
        models = self.store.load_all(self.fingerprints)
        if self.rules:
            cleaned = deidentify(chunk.to_pylist(), self.rules, models["phi"])
            check_reports(cleaned)
            tables = extract_tables(REPORTS.from_rows([one.row for one in cleaned]), models)
            check_tables(cleaned, {name: table for name, table in tables.items() if name != "reports"})
        else:
            tables = extract_tables(chunk.select(list(REPORTS.columns)).cast(REPORTS.schema), models)
        folds = pa.table({"report_key": tables["reports"]["report_key"], **{name: chunk[name] for name in FOLDS}})
        return {**tables, "corpus_folds": folds}


def write_corpus(
    connection: duckdb.DuckDBPyConnection, folder: Path, work: Work, workers: int, progress: Callable[[int], None]
) -> None:
    """Write a Parquet file for each table of the reports in `cohort`, a chunk at a time."""
    keys = connection.sql("select report_key from cohort").to_arrow_table()["report_key"]
    # In the order of their pseudonyms, which says nothing of the true keys or dates.
    places = [work.rules.key.pseudonym("report_key", key) for key in keys.to_pylist()] if work.rules else keys
    connection.register("places", pa.table({"report_key": keys, "place": pa.array(places, TEXT)}))
    query = f"""
        select reports.*, {", ".join(FOLDS)}, names, ids, births
        from reports join places using (report_key) left join corpus_folds using (report_key)
        left join known on subject = coalesce(patient_key, report_key)
        order by place
    """
    chunks = (pa.Table.from_batches([batch]) for batch in connection.sql(query).to_arrow_reader(CHUNK_REPORTS))
    writers: dict[str, pq.ParquetWriter] = {}
    done = 0
    with ExitStack() as stack:
        for tables in _mapped(work, chunks, workers if len(keys) >= WORTH_A_POOL else 1):
            for name, table in tables.items():
                if name not in writers:
                    writer = pq.ParquetWriter(folder / f"{name}.parquet", table.schema, compression="zstd")
                    writers[name] = stack.enter_context(writer)
                if len(table):
                    writers[name].write(table)
            progress(done := done + len(tables["reports"]))


def _mapped(work: Work, chunks: Iterable[pa.Table], workers: int) -> Iterator[Tables]:
    """In order, and with few chunks in memory at once."""
    if workers == 1:
        yield from map(work, chunks)
        return
    with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn")) as pool:
        waiting: deque[Future[Tables]] = deque()
        for chunk in chunks:
            waiting.append(pool.submit(work, chunk))
            if len(waiting) > workers:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
