"""How the last attempt at each output went, kept in the home's private half for `radevents status`."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

from pydantic import BaseModel

from radevents.errors import RadeventsError
from radevents.lake.home import Home, replacing
from radevents.pipeline.steps import without_report_text

POSTGRES, DIGEST = "postgres", "digest"


class Attempt(BaseModel):
    """The last attempt at an output, and the last that succeeded."""

    error: str | None = None
    succeeded_at: datetime | None = None
    run_id: str | None = None  # of the last success: the run whose version it sent


def outputs_folder(home: Home) -> Path:
    """Where the outputs keep their records. None of these holds an identifier."""
    return home.private / "outputs"


def last_attempt(home: Home, output: str) -> Attempt:
    """An empty record if there has been none."""
    path = outputs_folder(home) / f"{output}.json"
    return Attempt.model_validate_json(path.read_bytes()) if path.exists() else Attempt()


@contextmanager
def attempting(home: Home, output: str) -> Iterator[Attempt]:
    """Record whether the block succeeds. Any error leaves it as a RadeventsError that quotes no other library."""
    attempt = Attempt()
    try:
        with without_report_text():
            yield attempt
    except RadeventsError as error:
        _save(home, output, last_attempt(home, output).model_copy(update={"error": str(error)}))
        error.__context__ = None  # a driver's error, which Airflow would log, may quote a row or a password
        raise
    attempt.succeeded_at = datetime.now(UTC).replace(microsecond=0)
    _save(home, output, attempt)


def _save(home: Home, output: str, attempt: Attempt) -> None:
    with replacing(outputs_folder(home) / f"{output}.json") as draft:
        draft.write_text(attempt.model_dump_json(), encoding="utf-8")
