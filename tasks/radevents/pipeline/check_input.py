"""Step: the input gate. What one institution sent in one file passes or is set aside as a whole."""

from radevents.lake.catalog import stored_rows
from radevents.lake.database import open_database
from radevents.pipeline.expectations import Check, measures_sql, validate
from radevents.pipeline.ingest import NUMBERED
from radevents.pipeline.run import Run


def execute(run: Run) -> None:
    deliveries, plan, settings = run.deliveries, run.load("plan"), run.settings
    checks: list[Check] = [
        {
            "gate": "input",
            "check_name": "file_is_readable",
            "file_no": delivery.number,
            "institution": delivery.institution,
            "is_passed": not (problem := run.load(f"file-{delivery.number}")["problem"]),
            "description": problem or "The file is an extract.",
        }
        for delivery in deliveries
    ]
    paths = [run.arrivals(deliveries[check["file_no"]]) for check in checks if check["is_passed"]]
    with open_database(run.folder) as connection:
        connection.execute(f"create view arrivals as {stored_rows(NUMBERED, paths)}")
        today = max(plan["day"], plan["started_at"][:10])
        measures = connection.sql(measures_sql("input"), params={"today": today}).to_arrow_table()
    for check in validate("input", "input", measures):
        if check["check_name"] not in settings.source(check["institution"]).skip_checks:
            checks.append(check)
    run.save("input_checks", [{**check, "subject": deliveries[check["file_no"]].name} for check in checks])
