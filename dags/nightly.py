"""The nightly job as an Airflow DAG. RADEVENTS_HOME names the home, which every worker must see at the same path."""

from datetime import timedelta
from typing import Any
from zoneinfo import ZoneInfo

from airflow.sdk import Asset, CronTriggerTimetable, dag, get_current_context, task
from airflow.sdk.exceptions import AirflowFailException

from radevents.errors import GateClosed, UsageError
from radevents.lake.home import Home
from radevents.pipeline.run import BadSettings, Run, begin
from radevents.pipeline.steps import STEPS, Step, without_report_text
from radevents.settings import Settings, read_settings

HOME = Home.at(None)
try:
    SETTINGS = read_settings(HOME.settings)
except UsageError:  # the DAG must still load, so that its run can fail and say why
    SETTINGS = Settings()
ZONE = SETTINGS.time_zone or "UTC"
INBOX = Asset(name="radevents_inbox", uri=HOME.inbox.as_uri())
WAREHOUSE = Asset(name="radevents_warehouse", uri=HOME.warehouse.as_uri())


def add_step(step: Step, run_id: Any, before: Any) -> Any:
    """Add a step's task after another, and return it. XCom carries only the run's id and the names of parts."""

    # A mapped step with no parts is skipped, which must not stop the steps after it.
    @task(task_id=f"plan_{step.name}", trigger_rule="none_failed")
    def plan(job: str) -> list[str]:
        return step.plan(Run(HOME, job))

    @task(task_id=step.name, trigger_rule="none_failed", map_index_template="{{ part }}" if step.is_mapped else None)
    def execute(job: str, part: str | None = None) -> None:
        get_current_context()["part"] = part  # type: ignore[typeddict-unknown-key]
        try:
            step.execute(Run(HOME, job), *([] if part is None else [part]))
        except (GateClosed, UsageError) as error:
            raise AirflowFailException(str(error)) from None

    if step.is_mapped:
        return execute.partial(job=run_id).expand(part=before >> plan(run_id))
    return before >> execute(run_id)


@dag(
    schedule=CronTriggerTimetable(SETTINGS.schedule, timezone=ZONE),
    catchup=False,
    max_active_runs=1,
    default_args={
        "retries": 2,
        "retry_delay": timedelta(minutes=SETTINGS.retry_minutes),
        "on_failure_callback": SETTINGS.notify,
    },
    doc_md=__doc__,
    tags=["radevents"],
)
def radevents_nightly() -> None:
    """Begin a run, take it through the steps, publish it, and report what held nothing back."""

    @task(task_id="begin", inlets=[INBOX])
    def start() -> str:
        dag_run = get_current_context()["dag_run"]
        day = (dag_run.logical_date or dag_run.run_after).astimezone(ZoneInfo(ZONE)).date()
        with without_report_text():
            try:
                return begin(HOME, day=day).id
            except BadSettings as error:
                from radevents.pipeline.publish import publish

                publish(error.run)
                raise AirflowFailException(str(error)) from None

    @task(task_id="publish", trigger_rule="all_done", outlets=[WAREHOUSE], multiple_outputs=False)
    def finish(job: Any) -> dict[str, str | None]:
        """Fails unless data was published, so that the asset tells only of new data."""
        from radevents.pipeline.publish import publish

        if job is None:
            raise AirflowFailException("the run did not begin")
        with without_report_text():
            summary = publish(Run(HOME, job))
        if summary.status == "failed":
            raise AirflowFailException(summary.message)
        set_aside = None if summary.message == summary.site_failures else summary.message
        return {"set_aside": set_aside, "site_models": summary.site_failures, "alerts": summary.alerts}

    @task(retries=0)
    def report(published: Any, kind: str) -> None:
        """Failing is how a task reaches notifiers. The data is published already."""
        if published[kind]:
            raise AirflowFailException(published[kind])

    last = run_id = start()
    for step in STEPS:
        last = add_step(step, run_id, last)
    published = last >> finish(run_id)
    report.override(task_id="report_input_set_aside")(published, "set_aside")
    report.override(task_id="report_site_models")(published, "site_models")
    report.override(task_id="report_feed_alerts")(published, "alerts")


radevents_nightly()
