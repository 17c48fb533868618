"""How a table is declared: its name, what a row is, and a comment for each column."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pyarrow as pa

TEXT, INT, FLOAT, BOOL, DATE, TIME = pa.string(), pa.int32(), pa.float64(), pa.bool_(), pa.date32(), pa.timestamp("us")
BIG = pa.int64()
Columns = Mapping[str, tuple[pa.DataType, str]]

REPORT_KEY: Columns = {"report_key": (TEXT, "The report: stable, and unique across institutions.")}
SENTENCE_KEY: Columns = {**REPORT_KEY, "sentence_no": (INT, "The sentence's place in its report, from 0.")}
SPAN: Columns = {
    "start_char": (INT, "Where it starts in reports.text, in code points from 0."),
    "end_char": (INT, "Where it ends in reports.text, exclusive."),
}


@dataclass(frozen=True)
class Table:
    """The declaration of a table: its name, what a row is, each column's type and comment, and its key."""

    name: str
    comment: str
    columns: Columns
    key: tuple[str, ...] = ()

    @cached_property
    def schema(self) -> pa.Schema:
        """Its columns as an Arrow schema."""
        return pa.schema([(name, kind) for name, (kind, _) in self.columns.items()])

    @cached_property
    def empty(self) -> pa.Table:
        """An Arrow table with its columns and no rows."""
        return self.schema.empty_table()

    def build(self, columns: Mapping[str, Any]) -> pa.Table:
        """An Arrow table from the values of each column. Columns that it does not declare are left out."""
        return pa.table({name: columns[name] for name in self.columns}, schema=self.schema)

    def pad(self, stored: pa.Table) -> pa.Table:
        """Add, as NULL, the columns that an earlier release did not write."""
        for field in self.schema:
            if field.name not in stored.column_names:
                stored = stored.append_column(field, pa.nulls(len(stored), field.type))
        return stored

    def from_rows(self, rows: Sequence[Mapping[str, Any]]) -> pa.Table:
        """An Arrow table from rows. A column that a row lacks is NULL."""
        return pa.Table.from_pylist(rows, schema=self.schema)


REPORTS = Table(
    "reports",
    "One row per report, in its current version.",
    {
        **REPORT_KEY,
        "patient_key": (TEXT, "The person: stable, and unique across institutions. NULL without a patient id."),
        "institution": (TEXT, "Who sent the report."),
        "report_id": (TEXT, "The institution's own id for the report."),
        "patient_id": (TEXT, "The institution's own id for the patient."),
        "report_time": (TIME, "When the exam was done, in the site's local time."),
        "updated_time": (TIME, "When this version was written."),
        "status": (TEXT, "preliminary, final, corrected or addendum."),
        "modality": (TEXT, "DICOM code: CR, DX, CT, MR, US, NM, PT, RF, XA, MG or OT. Inferred when not sent."),
        "exam": (TEXT, "The exam's description. Taken from the text when not sent."),
        "body_region": (TEXT, "The first body region that the exam names."),
        "setting": (TEXT, "emergency, inpatient or outpatient."),
        "department": (TEXT, "The unit that ordered the exam."),
        "diagnosis": (TEXT, "The reason for the order."),
        "report_type": (TEXT, "radiology or note."),
        "language": (TEXT, "en or sv."),
        "radiologist": (TEXT, "Who read the exam. Taken from the signature when not sent."),
        "ordering_provider": (TEXT, "Who ordered it."),
        "sex": (TEXT, "The patient's: F, M or O (other). NULL when not known."),
        "age_years": (INT, "The patient's age at the exam, in whole years."),
        "death_date": (DATE, "When the patient died, if any row or message of theirs has said so."),
        "kept_columns": (TEXT, "The further columns that the settings keep, as a JSON object."),
        "text": (TEXT, "The report, with any addenda appended. All offsets point into it."),
    },
    key=("report_key",),
)
# What a version of a report has besides, to tell it from other versions and from other reports.
VERSION: Columns = {
    "updated_utc": (TIME, "updated_time in UTC, where its zone is known. In FHIR, when the resource was last stored."),
    "repeated_hour": (TIME, "If updated_time is in an hour that came twice as the clocks went back, its start in UTC."),
    "version_key": (TEXT, "A hash of the version: equal for rows that say the same."),
    "is_time_inferred": (BOOL, "True when no exam time was sent, and report_time is the best other time."),
    "long_report_id": (TEXT, "report_id with what tells it from a namesake: its folder, accession or authority."),
    "document_id": (TEXT, "The FHIR resource or HL7 document that it came as."),
    "parent_document_id": (TEXT, "The document_id that it replaces, adds to or deletes."),
    "document_version": (BIG, "The versionId of its FHIR resource."),
    "outline": (TEXT, "A line for each part of the text, with its name, number and count of lines (0 if deleted)."),
}
REPORT_CONTEXT: Columns = {c: REPORTS.columns[c] for c in ("institution", "patient_key", "report_time", "modality")}
ENTITIES = Table(
    "entities",
    "One row per entity: a node of an event tree, or a part of a recommendation.",
    {
        **SENTENCE_KEY,
        "entity_no": (INT, "The entity's number within its sentence, from 0."),
        "type": (TEXT, "Attr, Val, Loc, Cos, Dhead, Ref, Conj, Versus or Negation; or Reason, Test or Time."),
        **SPAN,
        "text": (TEXT, "The entity's words."),
        "head_no": (INT, "The entity_no of its head. NULL when it has none."),
        "relation": (TEXT, "The arc from its head. NULL when it has none."),
        "attribute": (TEXT, "Of a Cos: New, Increased, Worsened, Stable and so on. Of a Dhead: Hedge or NULL."),
        "is_slash_delimited": (BOOL, "True when it holds several values, as in 'edema/pneumonia'."),
    },
    key=("report_key", "sentence_no", "entity_no"),
)
