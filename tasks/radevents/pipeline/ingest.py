"""Step: read each institution's files, query or folder into Parquet under the extract contract."""

from radevents.lake.parquet import read_table
from radevents.pipeline.arrivals import FIRST_READ, forgotten_in, store_arrivals
from radevents.pipeline.pulls import pull
from radevents.pipeline.run import Run


def plan(run: Run) -> list[str]:
    """The institutions that have sent something, or are pulled from. Each is a task of its own."""
    return sorted({*run.plan.pulls, *(delivery.institution for delivery in run.plan.deliveries)})


def execute(run: Run, institution: str) -> None:
    """Read one institution's deliveries."""
    settings, forgotten = run.settings, forgotten_in(run.home)
    read_before = {
        key: (revision, file_no)
        for path in run.parent.paths(run.home, "files_read")
        for key, revision, file_no in map(dict.values, read_table(path, ["file_key", *FIRST_READ]).to_pylist())
    }
    for delivery in run.plan.deliveries:
        if delivery.institution == institution:
            read = store_arrivals(delivery, settings, run.arrivals(delivery), forgotten, read_before)
            run.save(read, delivery.number)
    if institution in run.plan.pulls:
        pull(run, institution, read_before)
