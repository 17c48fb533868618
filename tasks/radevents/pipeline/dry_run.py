"""Say how files would be read, and what would be rejected. Nothing is stored."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import duckdb

from radevents.lake.database import open_database
from radevents.lake.home import Home
from radevents.pipeline.corpus_sources import define_sources
from radevents.pipeline.patients import patient_links
from radevents.pipeline.run import Run, begin
from radevents.pipeline.steps import STEPS
from radevents.pipeline.versions import build_without_dbt


@contextmanager
def rehearse(
    home: Home, files: Sequence[Path], institution: str | None, replay: bool
) -> Iterator[tuple[Run, duckdb.DuckDBPyConnection]]:
    """The run, and a database with its `tonight` and `row_outcomes`."""
    with tempfile.TemporaryDirectory(dir=home.runs if home.runs.is_dir() else None) as scratch:
        run = begin(home, files, institution, replay=replay, scratch=Path(scratch))
        ingest, check_input = (step for step in STEPS if step.name in ("ingest", "check_input"))
        for part in ingest.plan(run):
            ingest.execute(run, part)
        check_input.execute(run)
        with open_database(run.folder) as connection:
            define_sources(run, connection, patient_links(run.settings), is_relinked=False)
            build_without_dbt(connection)
            yield run, connection
