"""What messages, logs and checks call a file, since its name may be a patient's.

A table holds many patients, and goes by its name. Any other file may be one report or one patient's, and goes by the
start of its file_key, as in `north/file-3fa2c19b07.hl7`. That is a hash of content, so no name can be guessed from it.
The tables `rejects` and `report_versions` have both the key and the name.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

KEY_SHOWN = 10
LABEL = re.compile(rf"\b(?:file|folder)-([0-9a-f]{{{KEY_SHOWN}}})\b")
# In `rejects`, the name of a sheet or of an archive's member follows that of its file. A folder may end in .csv too.
TABLE = re.compile(
    r"(?!.*\.zip(\.gz)?/).*\.((csv|tsv|tab|psv|parquet|pq|jsonl|ndjson)(\.gz)?|xls[xm]?(\.gz)?(/[^/*]*)?)", re.I
)
# What follows the last dot may be part of a person's name, so only these endings are shown.
ENDING = re.compile(r"\.(hl7|oru|mllp|json|xml|zip|gz|txt|rtf|html?|pdf|docx?|dcm)(?=/|$)", re.I)


def label_of(name: str, file_key: str | None, institution: str | None) -> str:
    """What to call the file, folder of documents or pull that has this `source_file`."""
    if TABLE.fullmatch(name) or name in (f"{institution}/*", f"{institution} (query)", f"{institution} (folder)"):
        return name
    sender = f"{institution}/" if name.startswith(f"{institution}/") else ""
    key = f"-{file_key[:KEY_SHOWN]}" if file_key else ""
    return f"{sender}folder{key}" if name.endswith("*") else f"{sender}file{key}{_ending(name)}"


def label_of_member(name: str, number: int) -> str:
    """What to call a file within an archive, by its place in the archive's list."""
    return name if TABLE.fullmatch(name) else f"its file number {number}{f' ({end})' if (end := _ending(name)) else ''}"


def with_way_to_names(message: str) -> str:
    """The message, and how to find the first file that it calls by a label."""
    label = LABEL.search(message)
    return f"{message}. For the name, use `radevents status --file {label[0]}`" if label else message


@contextmanager
def naming_only(folder: Path) -> Iterator[None]:
    """Let an error of the file system name this folder, in place of a file that may be a sender's."""
    try:
        yield
    except OSError as error:
        error.filename = error.filename2 = error.filename and str(folder)
        raise


def _ending(name: str) -> str:
    return ending[0].lower() if (ending := ENDING.search(name)) else ""
