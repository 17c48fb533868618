"""Choose a file's reader, and give its rows under the contract."""

import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path, PurePath

from radevents.errors import UnreadableFile
from radevents.ingest.archives import allowance, unpack
from radevents.ingest.bodies import ONLY_PDF
from radevents.ingest.columnar import read_parquet
from radevents.ingest.decoding import read_lines
from radevents.ingest.delimited import HEADER_WITHIN_LINES, looks_like_table, read_delimited
from radevents.ingest.dicom import MAPPING, is_dicom, read_dicom
from radevents.ingest.file_labels import label_of_member
from radevents.ingest.hl7 import read_hl7
from radevents.ingest.json_files import read_json
from radevents.ingest.line_rows import join_lines
from radevents.ingest.pieces import gather_pieces
from radevents.ingest.rows import DOCUMENT_MAPPING, Record, Rows, Unread, as_rows
from radevents.ingest.workbooks import read_workbook
from radevents.settings import Source
from radevents.vocabulary import VOCABULARY, plain

Reader = Callable[[Path, Source], Iterator[Rows]]
READERS: dict[str, Reader] = {
    **dict.fromkeys((".csv", ".tsv", ".tab", ".psv"), read_delimited),
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), read_json),
    **dict.fromkeys((".parquet", ".pq"), read_parquet),
    **dict.fromkeys((".xlsx", ".xlsm"), read_workbook),
    **dict.fromkeys((".hl7", ".oru", ".mllp"), read_hl7),
}
ARCHIVES, DOCUMENTS = (".gz", ".zip"), (".txt", ".rtf", ".html", ".htm", ".pdf")
GENERIC_NAMES = {plain(name) for name in VOCABULARY["documents"]["generic_names"].split()}
UNFINISHED = (".tmp", ".part", ".partial", ".filepart", ".crdownload")
DEEPEST_ARCHIVE = 3
LARGEST_DOCUMENT = 20_000_000
UNKNOWN = f"its name does not end in one of {', '.join([*READERS, *DOCUMENTS[:3], '.dcm', *ARCHIVES])}"


def reader_of(path: Path, source: Source) -> Reader | None:
    """By the name's ending. Interface engines also write HL7 and tables under any name."""
    if (suffix := path.suffix.lower()) in READERS or suffix in (*ARCHIVES, *DOCUMENTS[1:]):
        return READERS.get(suffix)
    try:
        with path.open("rb") as file:
            if file.read(16).lstrip(b"\xef\xbb\xbf\x0b\r\n")[:4] in (b"MSH|", b"FHS|", b"BHS|"):
                return read_hl7
        return (
            read_delimited
            if looks_like_table(list(islice(read_lines(path, source), HEADER_WITHIN_LINES)), source)
            else None
        )
    except (UnreadableFile, OSError):
        return None


def is_document(path: Path, source: Source) -> bool:
    """Whether the file is one report, with its name as its id."""
    return path.suffix.lower() in DOCUMENTS and reader_of(path, source) is None


def is_one_report(path: Path, source: Source) -> bool:
    """Whether the file is a document or a DICOM object. Those of one folder are read together."""
    return is_dicom(path) or is_document(path, source)


def is_passed_over(name: PurePath) -> bool:
    """Whether a path within a folder is that of a hidden or unfinished file."""
    return name.suffix.lower() in UNFINISHED or any(part[0] in ".~" and part != ".." for part in name.parts)


def read_files(paths: Sequence[Path], source: Source, scratch: Path, inbox: str | None = None) -> Iterator[Rows]:
    """One file, or any number of single reports. Within the inbox, a document is known by its path from there."""

    def known_as(path: Path) -> PurePath:
        return path.relative_to(inbox) if inbox and path.is_relative_to(inbox) else path

    try:
        if len(paths) > 1 or is_one_report(paths[0], source):
            dicom, unread = {n: path for n, path in enumerate(paths, 1) if is_dicom(path)}, Unread()
            others = ((n, path) for n, path in enumerate(paths, 1) if n not in dicom)
            yield from as_rows(((n, *_document(path, known_as(path), source)) for n, path in others), DOCUMENT_MAPPING)
            reports = ((n, *read) for n, path in dicom.items() if (read := read_dicom(path, source, unread)))
            yield from _dicom_rows(reports, unread)
        else:
            yield from _read(paths[0], known_as(paths[0]), source, scratch, [allowance(paths[0])] * 2, 0)
    except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
        raise UnreadableFile(f"it cannot be read ({error.strerror})") from None


def _read(
    path: Path, known_as: PurePath, source: Source, scratch: Path, budget: list[int], depth: int
) -> Iterator[Rows]:
    if reader := reader_of(path, source):
        yield from join_lines(gather_pieces(reader(path, source)))
    elif path.suffix.lower() not in ARCHIVES:
        raise UnreadableFile(UNKNOWN)
    elif depth == DEEPEST_ARCHIVE:
        raise UnreadableFile(f"archives are nested more than {DEEPEST_ARCHIVE} deep")
    else:
        with tempfile.TemporaryDirectory(dir=scratch) as folder:
            members = unpack(path, Path(folder), budget)
            yield from _members(members, known_as.with_name(path.stem), source, Path(folder), budget, depth)


def _members(
    members: Iterable[tuple[str, Path]], archive: PurePath, source: Source, scratch: Path, budget: list[int], depth: int
) -> Iterator[Rows]:
    documents: list[tuple[int, Record, str | None]] = []
    namesakes: dict[str | None, list[tuple[PurePath, Record]]] = defaultdict(list)
    dicom, unread = [], Unread()
    for number, (name, path) in enumerate(members, 1):
        folder = PurePath(name.replace("\\", "/")).parent
        known_as = archive / folder / path.name if name else archive
        if is_dicom(path):
            dicom += [(number, *read)] if (read := read_dicom(path, source, unread)) else []
        elif is_document(path, source):
            record, problem = _document(path, known_as, source)
            documents.append((number, record, problem))
            namesakes[record["report_id"]].append((folder / path.stem, record))
        elif name and path.suffix.lower() not in ARCHIVES and not reader_of(path, source):
            documents.append((number, {}, f"a file in the archive is no extract: {UNKNOWN}"))
        else:
            try:
                for rows in _read(path, known_as, source, scratch, budget, depth + 1):
                    rows.member = "/".join(filter(None, (name, rows.member)))
                    yield rows
            except UnreadableFile as error:
                raise UnreadableFile(f"{label_of_member(name, number)}: {error}" if name else str(error)) from None
    for group in namesakes.values():
        if len({whole for whole, _ in group}) > 1:
            for whole, record in group:
                record["report_id"] = whole.as_posix()
    yield from as_rows(documents, DOCUMENT_MAPPING)
    yield from _dicom_rows(dicom, unread)


def _dicom_rows(reports: Iterable[tuple[int, Record, str | None]], unread: Unread) -> Iterator[Rows]:
    yield from as_rows(reports, MAPPING, unread)
    if unread:  # there may have been only images
        yield Rows(unread=unread)


def _document(path: Path, known_as: PurePath, source: Source) -> tuple[Record, str | None]:
    is_generic = plain(path.stem) in GENERIC_NAMES
    record: Record = {
        "report_id": f"{known_as.parent.name or path.parent.name}/{path.stem}" if is_generic else path.stem,
        "long_report_id": (known_as.parent / path.stem).as_posix().lstrip("/"),
    }
    if path.suffix.lower() == ".pdf":
        return record, ONLY_PDF
    if path.stat().st_size > LARGEST_DOCUMENT:
        return record, f"the file is larger than {LARGEST_DOCUMENT:,} bytes"
    try:
        return {**record, "text": "".join(read_lines(path, source))}, None
    except UnreadableFile as problem:
        return record, str(problem)
