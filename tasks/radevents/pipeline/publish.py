"""The last step: commit the run's data if it passed, and its record whatever happened."""

import shutil
from dataclasses import asdict, fields
from datetime import UTC, datetime
from typing import Any

import pyarrow as pa

from radevents.errors import RadeventsError
from radevents.lake.manifest import Manifest, read_manifest, write_manifest
from radevents.lake.parquet import read_table, write_table
from radevents.lake.schemas import QUALITY_CHECKS, RUNS
from radevents.lake.warehouse import publishing_lock, remove_models_not_in, sweep, write_warehouse
from radevents.pipeline.expectations import name_failures
from radevents.pipeline.run import Run
from radevents.pipeline.state import Approved, Corpus, Erasure, Failure, Marts, Plan, RowCounts, RunSummary

CHECKING_STEPS = ("check_input", "build_corpus", "build_marts", "check_output", "build_site_models")


def publish(run: Run) -> RunSummary:
    """Commit, write the warehouse, and clear away what the run and old versions no longer need."""
    home, plan, marts = run.home, run.find(Plan), run.find(Marts)
    site_failures = name_failures(run.checks("build_site_models"))
    alerts = name_failures([*(marts.monitors if marts else []), *run.checks("unread")])
    with publishing_lock(home):
        current = read_manifest(home)
        records = [row for path in current.paths(home, "runs") for row in read_table(path).to_pylist()]
        record = next((row for row in records if row["run_id"] == run.id), None)
        if record is None:  # else this is a retry after the commit
            if not plan:
                raise RadeventsError("the run was ended by `radevents forget`: run again")
            record, current = _commit(run, current)
        write_warehouse(home, current)
        if record["status"] == "failed":
            _discard(run, current)
        elif run.has_erased:
            remove_models_not_in(home, current)
            for name in run.load(Erasure).requests:
                (home.requests / name).unlink(missing_ok=True)
        shutil.rmtree(run.folder, ignore_errors=True)
        sweep(home)
    return RunSummary(
        run.id,
        record["status"],
        record["message"],
        record["files"],
        RowCounts(**{count.name: record[count.name] for count in fields(RowCounts)}),
        alerts=alerts,
        waiting_files=run.waiting_files if plan else 0,
        site_failures=site_failures,
    )


def _discard(run: Run, current: Manifest) -> None:
    """A failed run's files may be what filled the disk."""
    kept = {run.home.root / name for names in current.files.values() for name in names}
    for path in [*run.home.published.rglob(f"{run.id}*.parquet"), *run.home.private.glob(f"*/{run.id}*.parquet")]:
        if path not in kept:
            path.unlink()


def _commit(run: Run, current: Manifest) -> tuple[dict[str, Any], Manifest]:
    plan, checks = run.plan, run.checks(*CHECKING_STEPS)
    record = {
        "run_id": run.id,
        "run_date": plan.day,
        "started_at": plan.started_at,
        "finished_at": datetime.now(UTC).replace(tzinfo=None),
        "files": len(run.deliveries),
        "rows_read": run.rows_read,
        **asdict(RowCounts()),
    }
    manifest = current
    if not (approved := run.find(Approved)):
        record |= {"status": "failed", "message": (run.find(Failure) or Failure("a step did not finish")).message}
    elif current.version != plan.parent_version:
        record |= {"status": "failed", "message": "another run published first, so run this one again"}
    else:
        manifest, failures = approved.draft, name_failures(checks)
        record |= {
            **asdict(run.load(Corpus).counts),
            "status": "partial" if failures else "succeeded",
            "message": failures or None,
        }
        checks += [*run.checks("unread"), *run.load(Marts).monitors]
    for table, rows in ((RUNS, [record]), (QUALITY_CHECKS, [{**asdict(check), "run_id": run.id} for check in checks])):
        parts = [*map(read_table, current.paths(run.home, table.name)), table.from_rows(rows)]
        write_table(run.published(table.name), pa.concat_tables(parts, promote_options="default"))
        manifest.files[table.name] = [run.home.relative(run.published(table.name))]
    manifest.version, manifest.run_id = current.version + 1, run.id
    write_manifest(run.home, manifest)
    return record, manifest
