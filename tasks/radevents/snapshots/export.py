"""Write a snapshot as OMOP CDM 5.4, as BRAT, or as CSV."""

from pathlib import Path
from urllib.parse import quote

import duckdb

from radevents.errors import UsageError
from radevents.extractors import TASKS, reference_tables
from radevents.ingest.small_tables import write_small_table
from radevents.labels.brat import write_brat, write_configuration
from radevents.labels.exporting import make_private
from radevents.lake.database import each_row, literal, open_snapshot
from radevents.lake.parquet import ROWS_AT_ONCE, write_query
from radevents.snapshots.manifest import read_snapshot
from radevents.text.labels import Label, Link, Mark

ENTITIES = """
    select report_key, report_id, institution, reports.text, list(
        struct_pack(sentence_no, entity_no, start_char, end_char, type, attribute, head_no, relation)
        order by sentence_no, entity_no
    ) filter (type is not null)
    from reports left join entities using (report_key) group by all order by report_key
"""
VOCABULARY_FILES = {
    "concept": ("concept_id", "concept_name", "vocabulary_id", "standard_concept", "concept_code"),
    "concept_relationship": ("concept_id_1", "concept_id_2", "relationship_id", "invalid_reason"),
}


def export_snapshot(folder: Path, form: str, out: Path, vocabulary: Path | None = None) -> str:
    """Write a snapshot into `out`, and return a sentence for the user. `vocabulary` is a folder from Athena."""
    if vocabulary and form != "omop":
        raise UsageError("--vocabulary is only for --format omop")
    if out.resolve().is_relative_to(folder):
        raise UsageError("a snapshot never changes: choose a folder outside it for --out")
    make_private(out, is_folder=True)
    with open_snapshot(folder) as connection:
        if form == "omop":
            _define_vocabulary(connection, vocabulary)
        return {"omop": _omop, "brat": _brat, "csv": _csv}[form](connection, folder, out)


def _write_csv(connection: duckdb.DuckDBPyConnection, query: str, path: Path) -> None:
    result = connection.sql(query)
    with path.open("w", newline="", encoding="utf-8") as file:
        write_small_table(file, result.columns, each_row(result.to_arrow_reader(ROWS_AT_ONCE)))


def _csv(connection: duckdb.DuckDBPyConnection, folder: Path, out: Path) -> str:
    names = [name for (name,) in connection.execute("show tables").fetchall()]
    for name in names:
        _write_csv(connection, f'from "{name}"', out / f"{name}.csv")
    return f"Wrote {len(names)} tables to {out}."


def _omop(connection: duckdb.DuckDBPyConnection, folder: Path, out: Path) -> str:
    manifest = read_snapshot(folder)
    system = f"radevents {manifest['radevents']} events-{manifest['models']['events']['fingerprint']}"
    connection.execute(
        f"set variable system = {literal(system)}; set variable made = {literal(manifest['created_at'])}"
    )
    if "concept_codes.parquet" not in manifest["files"]:  # a snapshot of the first release
        connection.register("concept_codes", reference_tables()["concept_codes"])
    connection.execute(Path(__file__).with_name("omop.sql").read_text(encoding="utf-8"))
    counts = {}
    for name in ("note", "note_nlp", "note_keys", "person_keys"):
        counts[name] = write_query(out / f"{name}.parquet", connection, f"from {name} order by 1")
        _write_csv(connection, f"from {name} order by 1", out / f"{name}.csv")
    undated = manifest["files"]["reports.parquet"]["rows"] - counts["note"]
    [(coded,)] = connection.execute("select count(*) from note_nlp where note_nlp_concept_id != 0").fetchall()
    said = (
        f"Wrote {counts['note']:,} notes and {counts['note_nlp']:,} terms to {out}. {coded:,} terms have a concept id."
    )
    return said + f" {undated:,} reports are left out: OMOP requires a date, and they have none." * bool(undated)


def _define_vocabulary(connection: duckdb.DuckDBPyConnection, folder: Path | None) -> None:
    """A view of each file that omop.sql reads. With no folder they are empty."""
    files = {path.name.lower(): path for path in folder.iterdir()} if folder and folder.is_dir() else {}
    for name, columns in VOCABULARY_FILES.items():
        rows = f"select {', '.join(f'null::varchar as {column}' for column in columns)} limit 0"
        if folder:
            if not (path := files.get(f"{name}.csv")):
                raise UsageError(f"{folder} has no {name.upper()}.csv: name the folder of an unpacked Athena download")
            # Athena quotes nothing, and its names hold quotation marks.
            options = "delim = '\t', quote = '', escape = '', header = true, all_varchar = true"
            rows = f"select {', '.join(columns)} from read_csv({literal(str(path))}, {options})"
        try:
            connection.execute(f"create temporary view omop_{name} as {rows}")
        except duckdb.Error:
            raise UsageError(
                f"{path} must be as Athena writes it: tab-separated, with the columns {', '.join(columns)}"
            ) from None


def _brat(connection: duckdb.DuckDBPyConnection, folder: Path, out: Path) -> str:
    count, examples = 0, dict[object, Label]()
    for _, report_id, institution, text, listed in each_row(connection.sql(ENTITIES).to_arrow_reader(1000)):
        entities = [list(entity.values()) for entity in listed or ()]
        place = {(sentence, number): at for at, (sentence, number, *_) in enumerate(entities)}
        label = Label("events", {"text": text}, 0, len(text))
        for at, (sentence, _, start, end, kind, attribute, head, relation) in enumerate(entities):
            label.marks.append(Mark(start, end, kind, ((attribute,),) if attribute else ()))
            if head is not None:
                label.links.append(Link(relation, place[sentence, head], at))
            examples.setdefault((kind, attribute, relation), label)
        write_brat(out, f"{quote(institution, safe='')}@{quote(report_id, safe='')}", label)
        count += 1
    write_configuration(out, TASKS["events"], list(examples.values()))
    return f"Wrote {count:,} reports to {out}."
