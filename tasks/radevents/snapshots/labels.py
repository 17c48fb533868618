"""A home's labels as a snapshot's table, and back again, so that `radevents evaluate` works on a snapshot."""

import atexit
import json
import shutil
import tempfile
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa

from radevents.extractors.phi.model import Model
from radevents.extractors.phi.patterns import Identifier
from radevents.labels.store import LabelStore
from radevents.lake.home import Home
from radevents.lake.journal import Journal
from radevents.lake.parquet import read_table, write_table
from radevents.settings import read_settings
from radevents.snapshots.deidentify import TIMES, Cleaned, Rules, deidentify, moved_span
from radevents.snapshots.leak_check import check_reports
from radevents.snapshots.manifest import read_snapshot
from radevents.tables import BOOL, INT, REPORTS, TEXT, Table
from radevents.text.labels import Label, Mark
from radevents.training.registry import Registry

LABELS = Table(
    "labels",
    "One row per label that people gave and that has not lapsed, oldest first, with the text that it is of.",
    {
        "label_id": (TEXT, "The label."),
        "task": (TEXT, "What it labels."),
        "annotator": (TEXT, "Who gave it."),
        "is_adjudication": (BOOL, "True when it overrules other labels."),
        "is_current": (BOOL, "True for the one label of each item that counts."),
        "is_taught": (BOOL, "True when the model in use was trained on it."),
        "fold": (INT, "From 1 to 5."),
        "start_char": (INT, "Where the item starts in this row's text."),
        "end_char": (INT, "Where it ends, exclusive."),
        "value": (TEXT, "Its class, for a task that has classes."),
        "marks": (TEXT, "JSON: a list of [start, end, type, attributes, gaps, name]."),
        "links": (TEXT, "JSON: a list of [type, head, child, name], by place among the marks."),
        **REPORTS.columns,
    },
)


def marked_identifiers(label_store: LabelStore) -> dict[str, list[Identifier]]:
    """For each text with a `phi` label, its marks. Earlier versions count, since other labels may keep their text."""
    labels = sorted(label_store.history.get("phi", []), key=lambda label: label.is_adjudication)
    return {label.text: [Identifier(*mark[:3]) for mark in label.marks] for label in labels}


def write_labels(
    connection: duckdb.DuckDBPyConnection,
    folder: Path,
    label_store: LabelStore,
    is_whole: bool,
    rules: Rules | None,
    model: Model,
) -> None:
    """Labels of texts that are in no warehouse belong to no cohort, so only a whole snapshot has them."""
    labels = [x for task in label_store.history for x in label_store.standing(task) if not (rules and task == "phi")]
    query = """
        select report_key, patient_key, names, ids, births
        from cohort left join known on subject = coalesce(patient_key, report_key)
        where report_key in (select unnest(?::varchar[]))
    """
    chosen = connection.sql(query, params=[list({label.report["report_key"] for label in labels})]).to_arrow_table()
    known = {row["report_key"]: row for row in chosen.to_pylist()}
    labels = [x for x in labels if x.report["report_key"] in known or (is_whole and "institution" not in x.report)]
    current = {id(label) for task in label_store.history for label in label_store.current(task)}
    champion_labels = {label.id for used in Registry(label_store).champion_labels().values() for label in used}
    flags = [{"is_current": id(label) in current, "is_taught": label.id in champion_labels} for label in labels]
    if rules and labels:
        reports = {x.item[:2]: {**x.report, **known.get(x.report["report_key"], {})} for x in labels}
        cleaned = dict(zip(reports, deidentify(list(reports.values()), rules, model), strict=True))
        check_reports(list(cleaned.values()), "labels")
        labels = [_deidentified(label, cleaned[label.item[:2]], rules, label_store) for label in labels]
    rows = [{**_row(label), **flagged} for label, flagged in zip(labels, flags, strict=True)]
    as_text = pa.schema([field.with_type(TEXT) if field.name in TIMES else field for field in LABELS.schema])
    write_table(folder / "labels.parquet", pa.Table.from_pylist(rows, as_text).cast(LABELS.schema))


def _deidentified(label: Label, cleaned: Cleaned, rules: Rules, label_store: LabelStore) -> Label:
    """Annotators' notes, and attributes that the task does not declare, are free text and are left out."""
    edits = cleaned.edits.get("text", [])
    declared = label_store.tasks[label.task].attributes if label.task in label_store.tasks else ()
    marks = [
        Mark(
            *moved_span(edits, mark.start, mark.end),
            mark.type,
            tuple(attribute[:1] for attribute in mark.attributes if attribute[0] in declared),
            tuple(moved_span(edits, *gap) for gap in mark.gaps),
        )
        for mark in label.marks
    ]
    start, end = moved_span(edits, label.start, label.end)
    return replace(
        label,
        report=cleaned.row,
        start=start,
        end=end,
        marks=marks,
        links=[link._replace(name="") for link in label.links],
        annotator=rules.key.pseudonym("annotator", label.annotator) or "",
        id=rules.key.pseudonym("label", label.id) or "",
    )


def _row(label: Label) -> dict[str, Any]:
    return {
        **label.report,
        **{column: str(label.report[column]) for column in TIMES if label.report.get(column)},
        **{name: getattr(label, name) for name in ("task", "annotator", "is_adjudication", "fold", "value")},
        "label_id": label.id,
        "start_char": label.start,
        "end_char": label.end,
        "marks": json.dumps(label.marks),
        "links": json.dumps(label.links),
    }


def label_settings(home: Home) -> dict[str, Any]:
    """The site's own tasks, as the manifest holds them."""
    return {
        name: {"labels": task.classes, "modalities": task.modalities, "body_regions": task.body_regions}
        for name, task in read_settings(home.settings).site_tasks.items()
    }


def scratch_home(snapshot: Path) -> Home:
    """A home with the snapshot's labels, tasks and champions, which lasts as long as this process."""
    manifest, home = read_snapshot(snapshot), Home(Path(tempfile.mkdtemp(prefix="radevents-")))
    atexit.register(shutil.rmtree, home.root, ignore_errors=True)
    home.create()
    tables = {f"tasks.{json.dumps(name)}": task for name, task in manifest["tasks"].items()}
    tables |= {json.dumps(name): model["options"] for name, model in manifest["models"].items() if model["options"]}
    lines = [
        line
        for name, table in tables.items()
        for line in (f"[{name}]", *(f"{json.dumps(k)} = {json.dumps(v, ensure_ascii=False)}" for k, v in table.items()))
    ]
    home.settings.write_text("\n".join(lines), encoding="utf-8")
    rows = read_table(snapshot / "labels.parquet").to_pylist()
    Journal(home, "labels").append(asdict(_label(row)) for row in rows)
    registry = Registry(LabelStore(home))
    for task in sorted({row["task"] for row in rows if row["is_taught"]}):
        ids = [row["label_id"] for row in rows if row["is_taught"] and row["task"] == task]
        registry.record(task, "trained", version=1, label_ids=ids, is_trained=True)
        registry.record(task, "promoted", version=1)
    return home


def _label(row: dict[str, Any]) -> Label:
    said = {name: row[name] for name in ("task", "annotator", "is_adjudication", "fold", "value")}
    return Label.from_json(
        {
            **said,
            "report": {column: row.get(column) for column in REPORTS.columns},
            "start": row["start_char"],
            "end": row["end_char"],
            "marks": json.loads(row["marks"]),
            "links": json.loads(row["links"]),
            "id": row["label_id"],
        }
    )
