"""Write labels, or a model's marks for people to check, as BRAT, CoNLL or CSV."""

from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote

from radevents.errors import UsageError
from radevents.extractors.declaration import Task
from radevents.ingest.small_tables import write_small_table
from radevents.labels.brat import write_brat, write_configuration
from radevents.labels.conll import write_conll
from radevents.labels.finding_details import DetailTask
from radevents.text.labels import Label, Mark

ITEM_COLUMNS = ("institution", "report_id", "task", "start_char", "end_char", "text")


def export(task: Task, labels: Sequence[Label], out: Path, form: str | None, is_blank: bool = False) -> None:
    """With is_blank, a table shows the label as the model's, and leaves the column for a person's empty."""
    form = form or {".csv": "csv", ".conll": "conll"}.get(out.suffix.lower(), "brat")
    allowed = {"report": ["csv"], "span": ["csv", "brat"], "trees": ["brat", "conll"]}.get(task.kind, ["brat"])
    allowed = ["csv"] if isinstance(task, DetailTask) else allowed
    if form not in allowed:
        raise UsageError(f"{task.name} is exported as {' or '.join(allowed)}: choose with --format")
    make_private(out, is_folder=form == "brat")
    if form == "csv":
        rows = (
            [
                *item_cells(label),
                *(
                    (label.value, label.probability, "")
                    if is_blank
                    else (label.annotator, label.created_at, label.value)
                ),
                rationale(label),
            ]
            for label in labels
        )
        about_label = ("predicted", "probability") if is_blank else ("annotator", "created_at")
        with out.open("w", newline="", encoding="utf-8") as file:
            write_small_table(file, [*ITEM_COLUMNS, *about_label, "label", "rationale"], rows)
        return
    documents: dict[str, Label] = {}
    for label in labels:
        name = "@".join(
            quote(part, safe="") for part in (label.report.get("institution"), label.report["report_id"]) if part
        )
        if not task.has_values:
            documents[name] = label
        elif label.value != task.negative:
            whole = documents.setdefault(name, Label(task.name, label.report, 0, len(label.text)))
            whole.marks.append(Mark(label.start, label.end, label.value or ""))
        else:
            documents.setdefault(name, Label(task.name, label.report, 0, len(label.text)))
    if form == "conll":
        write_conll(out, documents.items())
        return
    for name, label in documents.items():
        write_brat(out, name, label)
    write_configuration(out, task, list(documents.values()))


def require_new(out: Path) -> None:
    """What is there already may be someone's work."""
    if out.is_file() or (out.is_dir() and any(out.iterdir())):
        raise UsageError(f"{out} exists already: choose a new name")


def make_private(out: Path, is_folder: bool = False) -> None:
    """What is exported holds report text."""
    require_new(out)
    if is_folder:
        out.mkdir(mode=0o700, parents=True, exist_ok=True)
    else:
        out.parent.mkdir(parents=True, exist_ok=True)
        out.touch(0o600)


def item_cells(label: Label) -> list[object]:
    """The cells of ITEM_COLUMNS, which say what a label is of."""
    institution = label.report.get("institution")
    return [institution, institution and label.report["report_id"], label.task, label.start, label.end, label.words]


def rationale(label: Label) -> str:
    """The words that a label marks as its evidence, a line for each mark."""
    return "\n".join(" ".join(label.text[mark.start : mark.end].split()) for mark in label.marks)
