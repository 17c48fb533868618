"""Step: the input gate. What one institution sent in one file passes or is set aside as a whole."""

from collections import defaultdict
from dataclasses import replace

from radevents.lake.database import open_database
from radevents.lake.views import stored_rows
from radevents.pipeline.arrivals import NUMBERED, describe_unread
from radevents.pipeline.expectations import load_library, measures_sql, validate
from radevents.pipeline.run import Run
from radevents.pipeline.state import Check, Checks, FileRead

PROSE_CHECK = "no_prose_is_left_unread"


def prepare(run: Run) -> None:
    """Load what the step needs."""
    load_library()


def execute(run: Run) -> None:
    """Check each delivery. Later steps leave out what failed."""
    deliveries, settings = run.deliveries, run.settings
    checks, paths, labels = [], [], dict[int | None, str]()
    for delivery in deliveries:
        read = run.load(FileRead, delivery.number)
        problem, labels[delivery.number] = read.problem, delivery.label(read.key)
        readable = Check("input", "file_is_readable", not problem, problem or "The file is an extract.")
        checks.append(replace(readable, institution=delivery.institution, file_no=delivery.number))
        if not problem and run.arrivals(delivery).exists():  # a folder's own delivery has no rows
            paths.append(run.arrivals(delivery))
    with open_database(run.folder) as connection:
        connection.execute(f"create view arrivals as {stored_rows(NUMBERED, paths)}")
        today = max(run.plan.day, run.plan.started_at.date()).isoformat()
        measures = connection.sql(measures_sql("input"), params={"today": today}).to_arrow_table()
    for check in validate("input", "input", measures):
        if check.check_name not in settings.source(check.institution or "").skip_checks:
            checks.append(check)
    run.save(Checks([replace(check, subject=labels[check.file_no]) for check in checks]), "check_input")
    run.save(Checks(_unread_checks(run)), "unread")


def _unread_checks(run: Run) -> list[Check]:
    """What each source's files had that was not read. Prose fails the check, which holds nothing back."""
    files: dict[tuple[str, str, str], list[str]] = defaultdict(list)
    settings = run.settings
    for delivery in run.deliveries:
        read = run.load(FileRead, delivery.number)
        descriptions = describe_unread(read.unread)
        for name, description in zip((PROSE_CHECK, "unread_columns"), descriptions, strict=True):
            if description and name not in settings.source(delivery.institution).skip_checks:
                files[delivery.institution, name, description].append(delivery.label(read.key))
    return [
        Check("monitor", name, name != PROSE_CHECK, description, names[0], institution, len(names))
        for (institution, name, description), names in files.items()
    ]
