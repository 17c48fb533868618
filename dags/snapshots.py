"""Cut a de-identified snapshot of the whole home on a schedule. RADEVENTS_HOME names the home."""

from datetime import timedelta
from zoneinfo import ZoneInfo

from airflow.sdk import CronTriggerTimetable, dag, get_current_context, task
from airflow.sdk.exceptions import AirflowFailException

from radevents.errors import GateClosed, UsageError
from radevents.lake.home import Home
from radevents.pipeline.steps import without_report_text
from radevents.pipeline.timeouts import cleared_up_on_timeout
from radevents.settings import read_settings

HOME = Home.at(None)
SETTINGS = read_settings(HOME.settings)
ZONE = SETTINGS.time_zone or "UTC"
LONGER_THAN_A_STEP = 8  # its one task reads all of history again


@dag(
    schedule=CronTriggerTimetable(SETTINGS.snapshot_schedule, timezone=ZONE),
    catchup=False,
    max_active_runs=1,
    is_paused_upon_creation=True,  # snapshots are never removed, so a site chooses to have them
    default_args={
        "retries": 2,
        "retry_delay": timedelta(minutes=10),
        "execution_timeout": timedelta(minutes=SETTINGS.task_timeout_minutes * LONGER_THAN_A_STEP),
        "on_failure_callback": SETTINGS.notify,
    },
    doc_md=__doc__,
    tags=["radevents"],
)
def radevents_snapshots() -> None:
    """One task, which does nothing if its day's snapshot exists already."""

    @task
    def create() -> str:
        from radevents.snapshots.cohort import Cohort
        from radevents.snapshots.create import create_snapshot

        dag_run = get_current_context()["dag_run"]
        name = f"scheduled-{(dag_run.logical_date or dag_run.run_after).astimezone(ZoneInfo(ZONE)).date()}"
        if not (HOME.snapshots / name).exists():
            try:
                with cleared_up_on_timeout("create"), without_report_text():
                    create_snapshot(HOME, name, Cohort())
            except (GateClosed, UsageError) as error:
                raise AirflowFailException(str(error)) from None
        return name

    create()


radevents_snapshots()
