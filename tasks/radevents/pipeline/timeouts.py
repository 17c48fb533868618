"""Clear up after a task that Airflow ends for taking too long."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psutil

from radevents.pipeline.run import Run
from radevents.pipeline.state import Failure


@contextmanager
def cleared_up_on_timeout(task: str, run: Run | None = None) -> Iterator[None]:
    """Airflow raises its timeout inside the task, and would leave the processes that the task started running."""
    from airflow.sdk.exceptions import AirflowTaskTimeout

    earlier = set(psutil.Process().children(recursive=True))
    try:
        yield
    except AirflowTaskTimeout:
        for child in set(psutil.Process().children(recursive=True)) - earlier:
            with suppress(psutil.Error):
                child.kill()
        if run:
            run.save(Failure(f"{task}: it did not end within task_timeout_minutes"))
        raise
