"""The tables that the platform itself stores, besides those of the extractors and of dbt."""

from radevents.tables import BIG, BOOL, DATE, FLOAT, INT, REPORT_KEY, REPORTS, TEXT, TIME, VERSION, Columns, Table

SQL_TYPES = {
    TEXT: "varchar",
    INT: "integer",
    BIG: "bigint",
    FLOAT: "double",
    BOOL: "boolean",
    DATE: "date",
    TIME: "timestamp",
}
REVISION: Columns = {"revision": (INT, "The version of the home that stored this version of the report.")}
RUN_ID: Columns = {"run_id": (TEXT, "The run.")}

SUPERSEDED = Table(
    "superseded", "One row per stored revision of a report that is current no longer.", {**REPORT_KEY, **REVISION}
)
REPORT_VERSIONS = Table(
    "report_versions",
    "One row per version of a report that ever arrived, current or not. An addendum stands by itself.",
    {
        **REPORTS.columns,
        "patient_key": (TEXT, "The patient within the institution, before any linking."),
        "status": (TEXT, "preliminary, final, now_final, corrected, part_deleted, addendum or withdrawn."),
        "text": (TEXT, "The text that this version had."),
        **VERSION,
        "source_file": (TEXT, "The file that it came in."),
        "file_key": (TEXT, "A hash of that file's content and sender."),
        **REVISION,
        "file_no": (INT, "The file's place in its run. With revision and row, the order of reading."),
        "first_revision": (INT, "Of a file that was read before, the revision that it first came for. Else NULL."),
        "first_file_no": (INT, "Its file_no then."),
        "row": (BIG, "The row's place in its file, from 0."),
    },
)
REJECTS = Table(
    "rejects",
    "One row per refused row or file. Reading a file again replaces its rows here.",
    {
        "source_file": (TEXT, "The file: its path within the inbox, else its name."),
        "row": (
            BIG,
            "Its row in a spreadsheet, line in a JSON file or place among HL7 messages. NULL for a whole file,"
            " and for a report on which an extractor failed, which extraction_failures names.",
        ),
        "reason": (TEXT, "Why it was refused."),
        "institution": (TEXT, "Who sent it."),
        "file_key": (TEXT, "A hash of the file's content and sender."),
        **RUN_ID,
    },
)
RUNS = Table(
    "runs",
    "One row per run.",
    {
        **RUN_ID,
        "run_date": (DATE, "The day that the run was for."),
        "started_at": (TIME, "When it started, in UTC."),
        "finished_at": (TIME, "When it ended, in UTC."),
        "status": (TEXT, "succeeded; partial when input was set aside, or a site's own model failed; or failed."),
        "files": (BIG, "Files read."),
        "rows_read": (BIG, "Rows in those files."),
        "rows_loaded": (BIG, "Rows that are now the current version of a report, or part of it."),
        "rows_superseded": (BIG, "Rows stored as a version, of which a later one is known."),
        "rows_duplicate": (BIG, "Rows that were known already."),
        "rows_rejected": (BIG, "Rows refused or set aside."),
        "reports_changed": (BIG, "Reports that were added, replaced or withdrawn."),
        "message": (TEXT, "What went wrong, if anything."),
    },
    key=("run_id",),
)
QUALITY_CHECKS = Table(
    "quality_checks",
    "One row per check, run and thing checked.",
    {
        **RUN_ID,
        "gate": (TEXT, "input, output, site for a site's own dbt models, or monitor, which holds nothing back."),
        "check_name": (TEXT, "The check."),
        "subject": (TEXT, "The file, table or modality that was checked."),
        "institution": (TEXT, "Whose file or feed it is. NULL for a table."),
        "is_passed": (BOOL, "Whether it passed."),
        "observed": (FLOAT, "The measure that was checked."),
        "description": (TEXT, "What the check expects, and what to do when it fails."),
    },
)
MODELS = Table(
    "models",
    "One row per extractor: the model that made all of its rows in this warehouse.",
    {
        "extractor": (TEXT, "The extractor."),
        "fingerprint": (TEXT, "A hash of its code, labels, lexicons, settings and upstream models."),
        "tables": (TEXT, "The tables, or flags of sentences, that it fills."),
        "card": (TEXT, "The model's card, as JSON."),
    },
    key=("extractor",),
)


MODEL_SCORES = Table(
    "model_scores",
    "Two rows per challenger: its score on the held-out labels, and that of the champion of the time.",
    {
        "task": (TEXT, "What the model does."),
        "challenger_version": (INT, "The challenger that the two were scored for."),
        "role": (TEXT, "champion or challenger."),
        "model_version": (INT, "The version scored. 0 is the starter model."),
        "measure": (TEXT, "What score is."),
        "score": (FLOAT, "From 0 to 1. NULL when no label was held out."),
        "recall": (FLOAT, "From 0 to 1, over all classes."),
        "held_out_labels": (INT, "How many labels were scored."),
        "is_promoted": (BOOL, "True for a challenger that became the champion."),
        "reason": (TEXT, "Why it did, or did not."),
        "scored_at": (TIME, "When, in UTC."),
    },
)
REFUSED_ROWS: Columns = {
    **dict.fromkeys(
        ("file_key", "source_file", "sender", "member", "institution", "patient_id", "report_key", "sent"), (TEXT, "")
    ),
    **dict.fromkeys(("line", "row"), (BIG, "")),
}
PATIENT_IDS: Columns = {
    **dict.fromkeys(("institution", "patient_id", "patient_key", "source_file"), (TEXT, "")),
    "long_patient_id": (TEXT, "The id as it was sent, with its authority."),
    "other_patient_ids": (TEXT, "The further ids that the row gave."),
    "is_accepted": (BOOL, "False when the row was refused or set aside."),
}
PATIENT_FACTS: Columns = {
    **dict.fromkeys(("institution", "patient_id", "patient_key"), (TEXT, "")),
    "fact": (TEXT, "merged, death_date, sex or birth_day."),
    "value": (TEXT, "Of merged, the id that is retired. A death_date is NULL when a death is taken back."),
    "updated_utc": (TIME, "When the sender said so."),
    **REVISION,
    "file_no": (INT, ""),
    "row": (BIG, ""),
}
CORPUS_FOLDS = Table(
    "corpus_folds",
    "One row per report, with its collection and fold. Neither changes as the corpus grows.",
    {
        "report_key": (TEXT, "The report."),
        "collection": (
            INT,
            "The numbered collection of 1,000 that it was drawn into, from 1. NULL for modalities left out.",
        ),
        "fold": (INT, "1 to 5, by a hash of the patient (else the report), so that a patient is in one fold."),
        "place_no": (BIG, "Its place in the order of drawing, from 1."),
    },
)
# Those that the warehouse shows.
PLATFORM_TABLES = (CORPUS_FOLDS, REPORT_VERSIONS, REJECTS, RUNS, QUALITY_CHECKS, MODELS, MODEL_SCORES)
