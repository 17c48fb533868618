"""Step: run, over each shard, the extractors whose results for it are missing."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from radevents.extractors import EXTRACTORS
from radevents.extractors.declaration import FAILURES
from radevents.extractors.store import Fingerprints, ModelStore
from radevents.lake.home import Home
from radevents.lake.manifest import result_path, shard_path
from radevents.lake.parquet import read_table, write_tables
from radevents.pipeline.imports import collector_paused
from radevents.pipeline.run import Run
from radevents.pipeline.state import Corpus, Extraction, ShardJob, WantedModels
from radevents.tables import REPORTS

CHARACTERS_AT_ONCE = 4_000_000  # about 4,000 reports
REPORTS_TO_WARM_UP = 100
MOST_TASKS = 512  # Airflow maps a task at most 1,024 times


def plan(run: Run) -> list[str]:
    """When history is too long to extract again in one night, nights go on under the models in use until it is done."""
    home, parent, shards, wanted = (
        run.home,
        run.parent,
        run.load(Corpus).draft.shards,
        run.load(WantedModels).fingerprints,
    )
    new = [shard for shard in shards if shard not in parent.shards]
    behind = [shard for shard in parent.shards if wanted != parent.models and not _is_done(home, shard, wanted, wanted)]
    tonight, budget = [], run.settings.backfill_reports
    can_wait = ModelStore(home.models).can_run(parent.models) and not run.has_erased
    for shard in behind:
        if budget > 0 or not can_wait:
            tonight.append(shard)
            budget -= shards[shard]
    shown = wanted if tonight == behind else parent.models
    jobs = [ShardJob(shard, [shown, wanted]) for shard in new] + [ShardJob(shard, [wanted]) for shard in tonight]
    tasks = {str(number): jobs[number::MOST_TASKS] for number in range(min(len(jobs), MOST_TASKS))}
    run.save(Extraction(shown, tasks, reports=sum(shards[job.shard] for job in jobs)))
    return list(tasks)


def prepare(run: Run) -> None:
    """Load the models that the home has used so far, by reading a few of tonight's reports with them.

    Compiled loops, patterns and the second reader are each loaded by the first report that needs them.
    """
    from radevents.extractors.batch import Batch

    store, models = ModelStore(run.home.models), run.parent.models
    paths = [path for delivery in run.deliveries if (path := run.arrivals(delivery)).exists()]
    if paths and store.can_run(models):
        rows = read_table(max(paths, key=lambda path: path.stat().st_size))
        reports = rows.filter(pc.and_(rows["reason"].is_null(), rows["text"].is_valid())).slice(0, REPORTS_TO_WARM_UP)
        Batch(reports.select(list(REPORTS.columns))).through(store.load_all(models).values())


def execute(run: Run, task: str) -> None:
    """Write the missing results of one task's shards."""
    for job in run.load(Extraction).tasks[task]:
        for fingerprints in job.model_sets:
            if not _is_done(run.home, job.shard, fingerprints, fingerprints):
                with collector_paused():  # extractors make many objects, and no cycles
                    _extract(run.home, job.shard, fingerprints)


def _extract(home: Home, shard: str, fingerprints: Fingerprints) -> None:
    from radevents.extractors.batch import Batch
    from radevents.extractors.failures import apply_or_reject, without_failed

    reports, store = REPORTS.pad(read_table(shard_path(home, shard))), ModelStore(home.models)
    paths = {name: _paths(home, shard, name, fingerprint) for name, fingerprint in fingerprints.items()}
    stored = {
        name: {table: read_table(path).drop_columns("revision") for table, path in paths[name].items()}
        for name in fingerprints
        if _is_done(home, shard, [name], fingerprints)
    }
    results: dict[Path, list[pa.Table]] = defaultdict(list)
    for part in _in_batches(reports):
        batch, keys = Batch(part), part["report_key"]
        for number, (name, fingerprint) in enumerate(fingerprints.items()):
            if name in stored:
                tables = {
                    table: rows.filter(pc.is_in(rows["report_key"], keys)) for table, rows in stored[name].items()
                }
            else:
                upstream = (store.load(*model) for model in list(fingerprints.items())[:number])
                tables = apply_or_reject(name, store.load(name, fingerprint), batch, upstream)
                for table, rows in tables.items():
                    results[paths[name][table]].append(rows.append_column("revision", _revisions(rows, part)))
            batch.add(tables)
            batch = without_failed(batch, tables[FAILURES.name])
    write_tables((path, pa.concat_tables(parts)) for path, parts in results.items())


def _in_batches(reports: pa.Table) -> list[pa.Table]:
    """A worker's memory goes with the length of the texts that it reads at once."""
    characters = pc.utf8_length(reports["text"]).fill_null(0).to_numpy().cumsum()
    cuts = np.flatnonzero(np.diff(characters // CHARACTERS_AT_ONCE)) + 1
    return [reports.slice(start, end - start) for start, end in pairwise([0, *cuts, len(reports)])]


def _revisions(rows: pa.Table, reports: pa.Table) -> pa.Array | pa.ChunkedArray:
    if len(revisions := reports["revision"].unique()) == 1:  # so in all shards but merged ones
        return pa.repeat(revisions[0], len(rows))
    return reports["revision"].take(pc.index_in(rows["report_key"], reports["report_key"]))


def _paths(home: Home, shard: str, name: str, fingerprint: str) -> dict[str, Path]:
    return {table: result_path(home, name, fingerprint, table, shard) for table in EXTRACTORS[name].stored_tables}


def _is_done(home: Home, shard: str, names: Iterable[str], fingerprints: Fingerprints) -> bool:
    return all(path.exists() for name in names for path in _paths(home, shard, name, fingerprints[name]).values())
