"""Staggered refinement of asthma status against a site's review of whole charts."""

from pathlib import Path

from radevents.errors import UsageError
from radevents.extractors.source_version import digest
from radevents.ingest.small_tables import read_small_table
from radevents.lake.database import open_warehouse
from radevents.lake.home import Home
from radevents.lake.journal import Journal, Record, now
from radevents.learn.scoring import Tally
from radevents.training.refinement import log_step

TASK, CLASSES = "asthma", ("positive", "negative")
COLUMNS = ("institution", "patient_id", "labelled", "predicted", "evidence", "label")
PATIENTS = "select distinct institution, patient_id, patient_key from reports where report_type = 'note'"
CHARTS = """
    select
        patient_key,
        if(bool_or(status = 'positive'), 'positive', 'negative'),
        (
            select string_agg(concat(report_time::date, ' ', criterion, ': ', text), chr(10) order by report_time)
            from asthma_evidence e where e.patient_key = s.patient_key
        )
    from asthma_status s group by patient_key
"""


def add_review(home: Home, path: Path, annotator: str) -> None:
    """Record a table that calls each reviewed patient positive or negative."""
    with open_warehouse(home) as connection:
        patients = connection.execute(PATIENTS).fetchall()
    records = []
    for line, cells in read_small_table(path, {"patientid", "label"}.issubset, "patient_id and label"):
        if label := cells.get("label", "").lower():
            matches = [p for p in patients if p[1] == cells["patientid"] and cells.get("institution", "") in ("", p[0])]
            if len(matches) != 1 or label not in CLASSES:
                raise UsageError(f"{path}:{line}: a row is positive or negative, and names one patient who has notes")
            ids = dict(zip(("institution", "patient_id", "patient_key"), matches[0], strict=True))
            records.append({**ids, "label": label, "annotator": annotator, "at": now()})
    Journal(home, "chart_review").append(records)


def compare(home: Home) -> tuple[list[list[object]], list[Record]]:
    """The disagreements, and the log."""
    reviewed = {record["patient_key"]: record for record in Journal(home, "chart_review").read()}
    with open_warehouse(home) as connection:
        charts = [(reviewed[key], *rest) for key, *rest in connection.execute(CHARTS).fetchall() if key in reviewed]
        model = connection.execute("select max(fingerprint) from models where extractor = 'asthma'").fetchall()[0][0]
    if not charts:
        raise UsageError("no chart has been reviewed yet: give a review with --adjudications")
    rows = [
        [r["institution"], r["patient_id"], r["label"], predicted, evidence, ""]
        for r, predicted, evidence in charts
        if r["label"] != predicted
    ]
    tally = Tally([[(record["label"], predicted)] for record, predicted, _ in charts], unscored=["negative"])
    labels = digest(sorted(record["patient_key"] + record["label"] for record, _, _ in charts))
    return rows, log_step(home, TASK, {"labels": labels, "model": model}, tally.of(), tally.kappa(), len(rows))
