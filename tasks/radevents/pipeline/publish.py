"""The last step: commit the run's data if it passed, and its record whatever happened."""

import shutil
from datetime import UTC, date, datetime
from typing import Any

import pyarrow as pa

from radevents.errors import RadeventsError
from radevents.lake.catalog import QUALITY_CHECKS, RUNS
from radevents.lake.manifest import Manifest, read_manifest, write_manifest
from radevents.lake.parquet import read_table, write_table
from radevents.lake.warehouse import publishing_lock, remove_models_not_in, sweep, write_warehouse
from radevents.pipeline.expectations import name_failures
from radevents.pipeline.run import Run

COUNTS = ("rows_loaded", "rows_duplicate", "rows_superseded", "rows_rejected", "reports_changed")


def publish(run: Run) -> dict[str, Any]:
    """Returns the run's row of `runs`, with the monitors' alerts and how many files were still being written."""
    home = run.home
    with publishing_lock(home):
        current = read_manifest(home)
        records = [row for path in current.paths(home, "runs") for row in read_table(path).to_pylist()]
        record = next((row for row in records if row["run_id"] == run.id), None)
        if record is None:  # else this is a retry after the commit
            if not run.load("plan"):
                raise RadeventsError("the run was ended by `radevents forget`: run again")
            record, current = _commit(run, current)
        write_warehouse(home, current)
        record |= {
            "alerts": name_failures(run.load("monitor_checks", [])),
            "waiting": run.load("plan", {}).get("waiting"),
        }
        if record["status"] == "failed":
            _discard(run, current)
        elif erased := run.load("erased"):
            remove_models_not_in(home, current)
            for name in erased:
                (home.requests / name).unlink(missing_ok=True)
        shutil.rmtree(run.folder, ignore_errors=True)
        sweep(home)
    return record


def _discard(run: Run, current: Manifest) -> None:
    """A failed run's files may be what filled the disk."""
    kept = {run.home.root / name for names in current.files.values() for name in names}
    for path in [*run.home.published.rglob(f"{run.id}*.parquet"), *run.home.private.glob(f"*/{run.id}*.parquet")]:
        if path not in kept:
            path.unlink()


def _commit(run: Run, current: Manifest) -> tuple[dict[str, Any], Manifest]:
    plan = run.load("plan")
    checks = [c for step in ("input", "corpus", "mart", "output") for c in run.load(f"{step}_checks", [])]
    record = {
        "run_id": run.id,
        "run_date": date.fromisoformat(plan["day"]),
        "started_at": datetime.fromisoformat(plan["started_at"]),
        "finished_at": datetime.now(UTC).replace(tzinfo=None),
        "files": len(plan["deliveries"]),
        "rows_read": run.rows_read,
        **dict.fromkeys(COUNTS, 0),
    }
    manifest = current
    if not run.load("passed"):
        record |= {"status": "failed", "message": run.load("error", "a step did not finish")}
    elif current.version != plan["parent"]:
        record |= {"status": "failed", "message": "another run published first, so run this one again"}
    else:
        manifest, failures = run.draft("passed"), name_failures(checks)
        record |= {
            **run.load("counts", {}),
            "status": "partial" if failures else "succeeded",
            "message": failures or None,
        }
        checks += run.load("monitor_checks")
    for table, rows in ((RUNS, [record]), (QUALITY_CHECKS, [{**check, "run_id": run.id} for check in checks])):
        parts = [*map(read_table, current.paths(run.home, table.name)), table.from_rows(rows)]
        write_table(run.published(table.name), pa.concat_tables(parts, promote_options="default"))
        manifest.files[table.name] = [run.home.relative(run.published(table.name))]
    manifest.version, manifest.run_id = current.version + 1, run.id
    write_manifest(run.home, manifest)
    return record, manifest
