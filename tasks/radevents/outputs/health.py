"""The state of a home as plain values, for `radevents status --format json`. docs/connections.md promises its keys."""

import os
from datetime import UTC, datetime
from typing import Any

import duckdb

from radevents.errors import UsageError
from radevents.lake.home import Home
from radevents.outputs.attempts import DIGEST, POSTGRES, last_attempt
from radevents.settings import Settings, read_settings

# Monitors pass this on. A run's message and the checks of a sender's files name the tables that were sent,
# which a sender may have named after a patient, so they stay out.
LAST_RUN = """
    select
        run_id, run_date, started_at, finished_at, status, files, rows_read, rows_loaded, rows_duplicate,
        rows_superseded, rows_rejected
    from runs order by finished_at desc limit 1
"""
FAILED_CHECKS = """
    select
        gate, check_name, institution, if(institution is null, subject, null) as subject,
        if(isfinite(observed), observed, null) as observed, if(institution is null, description, null) as description
    from quality_checks where run_id = ? and not is_passed order by all
"""
TOTALS = """
    select
        (select max(finished_at) from runs where status != 'failed') as last_published_at,
        (select coalesce(sum(reports), 0)::bigint from modality_stats) as reports,
        (select count(*) from rejects) as rejects
"""
COPYING_HOURS = 1  # a copy that is behind for longer than this after a run has been killed, or was never started


def health(home: Home, connection: duckdb.DuckDBPyConnection, max_age_hours: float) -> dict[str, Any]:
    """All that a monitor needs. `problems` names what needs a person."""

    def rows(query: str, *values: object) -> list[dict[str, Any]]:
        answer = connection.sql(query, params=values).to_arrow_table().to_pylist()
        return [{k: v.replace(tzinfo=UTC) if isinstance(v, datetime) else v for k, v in row.items()} for row in answer]

    run = next(iter(rows(LAST_RUN)), {})
    hours = (datetime.now(UTC) - run["finished_at"]).total_seconds() / 3600 if run else None
    checks, settings = rows(FAILED_CHECKS, run.get("run_id")), _settings(home)
    postgres, digest = outputs(home, run.get("run_id")).values()
    problems = {
        "bad_settings": settings is None,
        "no_recent_run": hours is None or hours > max_age_hours,
        "run_failed": run.get("status") == "failed",
        "run_partial": run.get("status") == "partial",
        "feed_alert": any(check["gate"] == "monitor" for check in checks),
        "postgres_failed": postgres and postgres["error"],
        "postgres_behind": postgres and not postgres["is_current"] and (hours or 0) > COPYING_HOURS,
        "digest_failed": digest and digest["error"],
    }
    return {
        "is_healthy": not any(problems.values()),
        "problems": [name for name, is_so in problems.items() if is_so],
        "last_run": run or None,
        "hours_since_last_run": None if hours is None else round(hours, 2),
        **rows(TOTALS)[0],
        "failed_checks": checks,
        "models": {row["extractor"]: row["fingerprint"] for row in rows("from models order by extractor")},
        POSTGRES: postgres,
        DIGEST: digest,
    }


def outputs(home: Home, last_run_id: str | None) -> dict[str, dict[str, Any] | None]:
    """How the copy and the digest last went. Each is None if it is not set up, or this account may not know."""
    settings = (os.access(home.private, os.R_OK) and _settings(home)) or Settings()
    states: dict[str, dict[str, Any] | None] = {POSTGRES: None, DIGEST: None}
    if settings.postgres:
        attempt = last_attempt(home, POSTGRES)
        states[POSTGRES] = {**attempt.model_dump(exclude={"run_id"}), "is_current": attempt.run_id == last_run_id}
    if settings.digest:
        states[DIGEST] = last_attempt(home, DIGEST).model_dump(exclude={"run_id"})
    return states


def _settings(home: Home) -> Settings | None:
    try:
        return read_settings(home.settings) if os.access(home.settings, os.R_OK) else Settings()
    except UsageError:
        return None
