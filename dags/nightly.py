"""The nightly job as an Airflow DAG. RADEVENTS_HOME names the home, which every worker must see at the same path."""

from datetime import date, timedelta
from typing import Any
from zoneinfo import ZoneInfo

from airflow.sdk import Asset, CronTriggerTimetable, dag, get_current_context, task
from airflow.sdk.exceptions import AirflowFailException, AirflowSkipException

from radevents.errors import GateClosed, UsageError
from radevents.lake.home import Home
from radevents.outputs.attempts import DIGEST, last_attempt
from radevents.pipeline.run import BadSettings, Run, begin
from radevents.pipeline.steps import STEPS, Step, without_report_text
from radevents.pipeline.timeouts import cleared_up_on_timeout
from radevents.settings import Settings, read_digest_settings, read_settings

HOME = Home.at(None)
try:
    SETTINGS = read_settings(HOME.settings)
except UsageError:  # the DAG must still load, so that its run can fail and say why
    SETTINGS = Settings()
ZONE = SETTINGS.time_zone or "UTC"
INBOX = Asset(name="radevents_inbox", uri=HOME.inbox.as_uri())
WAREHOUSE = Asset(name="radevents_warehouse", uri=HOME.warehouse.as_uri())


def day_of_run() -> date:
    """The day that the running DAG run is for, at the site."""
    dag_run = get_current_context()["dag_run"]
    return (dag_run.logical_date or dag_run.run_after).astimezone(ZoneInfo(ZONE)).date()


@task(trigger_rule="all_done")
def copy_to_postgres() -> None:
    """Also after a failed night, which dashboards then see in `runs`."""
    from radevents.outputs import postgres

    if not (settings := read_settings(HOME.settings).postgres):
        raise AirflowSkipException("the settings have no table [postgres]")
    with cleared_up_on_timeout("copy_to_postgres"):
        for table in postgres.copy_to_postgres(HOME, settings):
            print(f"{table.layout.name}: {table.added:,} rows sent, {table.removed:,} removed")


@task(trigger_rule="all_done")
def send_digest(published: Any) -> None:
    """A retry sends nothing if the first try may have reached anyone."""
    from radevents.outputs import digest

    if not (settings := read_digest_settings(HOME.settings)):
        raise AirflowSkipException("the settings have no table [digest]")
    with cleared_up_on_timeout("send_digest"):
        failed_day = None if published else day_of_run()
        sent = digest.send_digest(HOME, settings, failed_day=failed_day, context=get_current_context())
    if not sent and (error := last_attempt(HOME, DIGEST).error):
        raise AirflowFailException(error)


def add_step(step: Step, run_id: Any, before: Any) -> Any:
    """Add a step's task after another, and return it. XCom carries only the run's id and the names of parts."""

    # A mapped step with no parts is skipped, which must not stop the steps after it.
    @task(task_id=f"plan_{step.name}", trigger_rule="none_failed")
    def plan(job: str) -> list[str]:
        with cleared_up_on_timeout(step.name, run := Run(HOME, job)):
            return step.plan(run)

    @task(task_id=step.name, trigger_rule="none_failed", map_index_template="{{ part }}" if step.is_mapped else None)
    def execute(job: str, part: str | None = None) -> None:
        get_current_context()["part"] = part  # type: ignore[typeddict-unknown-key]
        try:
            with cleared_up_on_timeout(step.name, run := Run(HOME, job)):
                step.execute(run, *([] if part is None else [part]))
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
        "execution_timeout": timedelta(minutes=SETTINGS.task_timeout_minutes),
        "on_failure_callback": SETTINGS.notify,
    },
    doc_md=__doc__,
    tags=["radevents"],
)
def radevents_nightly() -> None:
    """Begin a run, take it through the steps, publish it, send the outputs, and report what held nothing back."""

    @task(task_id="begin", inlets=[INBOX])
    def start() -> str:
        with cleared_up_on_timeout("begin"), without_report_text():
            try:
                return begin(HOME, day=day_of_run()).id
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
        with cleared_up_on_timeout("publish"), without_report_text():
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
    published >> copy_to_postgres()
    send_digest(published)
    report.override(task_id="report_input_set_aside")(published, "set_aside")
    report.override(task_id="report_site_models")(published, "site_models")
    report.override(task_id="report_feed_alerts")(published, "alerts")


radevents_nightly()
