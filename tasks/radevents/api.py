"""What the functions of the Python interface do: extraction from texts in memory, with no home."""

import tempfile
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from radevents.cache import cache_folder
from radevents.errors import RadeventsError, UnreadableFile, UsageError
from radevents.extractors import EXTRACTORS, reference_tables
from radevents.extractors.all_tables import extract_tables
from radevents.extractors.batch import Batch, Ranges
from radevents.extractors.declaration import FAILURES
from radevents.extractors.events import ASSESSMENT, LANGUAGES
from radevents.extractors.phi import IDENTIFIERS, ON_REQUEST
from radevents.extractors.store import ModelStore, Options
from radevents.ingest.columnar import read_batches
from radevents.ingest.contract import ARRIVALS, conform
from radevents.ingest.line_rows import join_lines
from radevents.ingest.rows import CHUNK_ROWS
from radevents.lake.database import open_database
from radevents.pipeline.deliveries import DEFAULT_INSTITUTION
from radevents.pipeline.versions import CURRENT, needs_no_resolving, resolve_versions
from radevents.settings import Settings, Source
from radevents.tables import REPORTS, TEXT


def extract_reports(reports: Any, options: Options, models: dict[str, Any] | None = None) -> dict[str, pa.Table]:
    """Every table, for texts or an extract's rows. They pass the same contract as the nightly job's."""
    table = _as_table(reports)
    try:
        rows = conform(
            lambda: join_lines(read_batches(table.schema, table.to_batches(CHUNK_ROWS), Source())),
            DEFAULT_INSTITUTION,
            Settings(),
            needs_text=False,
        )
        arrivals = pa.concat_tables([ARRIVALS.schema.empty_table(), *rows])
    except UnreadableFile as problem:
        raise UsageError(f"the table cannot be read: {problem}") from None
    current = _current(arrivals)
    models = models or _models(tuple((name, tuple(chosen.items())) for name, chosen in options.items()), cache_folder())
    parts = [extract_tables(current.slice(at, CHUNK_ROWS), models) for at in range(0, max(1, len(current)), CHUNK_ROWS)]
    tables = {name: pa.concat_tables(part[name] for part in parts) for name in parts[0]}
    for failure in tables.pop(FAILURES.name).to_pylist():
        index = pc.index(arrivals["report_key"], failure["report_key"])
        raise RadeventsError(f"the report at index {index} cannot be read: {failure['reason']}")
    return tables | _reference_rows(tables, reference_tables({"codes": models["codes"].folder}))


def _reference_rows(tables: dict[str, pa.Table], reference: dict[str, pa.Table]) -> dict[str, pa.Table]:
    """The rows of `anatomy` and `concept_codes` for the places and concepts that some tables have."""

    def values(*columns: pa.ChunkedArray) -> pa.Array:
        return pa.chunked_array([chunk for column in columns for chunk in column.chunks], TEXT).unique().drop_null()

    anatomy, codes, findings = reference["anatomy"], reference["concept_codes"], tables["findings"]
    anatomy = anatomy.filter(pc.is_in(anatomy["site"], values(findings["site"], findings["organ"])))
    concepts = values(findings["concept"], findings["diagnosis"], tables["events"]["concept"])
    is_used = pc.or_(pc.is_in(codes["concept"], concepts), pc.is_in(codes["site"], values(anatomy["part_of"])))
    return {"anatomy": anatomy, "concept_codes": codes.filter(is_used)}


def assess_spans(texts: Sequence[str], starts: Sequence[int], ends: Sequence[int], language: str) -> pa.Table:
    """A row of certainty, temporality, experiencer and cue for each text and its span."""
    _require_language(language)
    listed = _as_table(texts)["text"].combine_chunks()
    if not len(listed) == len(starts) == len(ends):
        raise UsageError("texts, starts and ends must be equally long: give a text again for each of its spans")
    distinct, firsts, lasts = listed.dictionary_encode(), np.array(starts, np.int64), np.array(ends, np.int64)
    rows = [
        {"report_key": str(n), "text": t, "language": language} for n, t in enumerate(distinct.dictionary.to_pylist())
    ]
    batch, models = Batch(REPORTS.from_rows(rows)), _models((), cache_folder())
    mentions = Ranges(*batch.tokens.covering(distinct.indices.to_numpy(), firsts, lasts))
    is_bad = (
        (firsts < 0)
        | (lasts > pc.utf8_length(listed).to_numpy())
        | (lasts <= firsts)
        | (mentions.ends <= mentions.firsts)
    )
    if is_bad.any():
        raise UsageError(f"the span at index {is_bad.argmax()} is empty or lies outside its text")
    if not len(listed):
        return ASSESSMENT.schema.empty_table()
    batch.add(models["sections"].apply(batch))
    # Layout drops tokens, such as a footer's, so the spans are placed anew. One that is dropped takes the token before.
    kept_firsts, kept_ends = batch.tokens.covering(distinct.indices.to_numpy(), firsts, lasts)
    kept_ends = np.maximum(kept_ends, 1)
    return models["events"].assess(batch, Ranges(np.minimum(kept_firsts, kept_ends - 1), kept_ends), language)


def find_identifiers(texts: Sequence[str], language: str, also: Sequence[str]) -> pa.Table:
    """A row for each identifier, with its text's place in the list."""
    _require_language(language)  # one model reads both, since reports mix them
    if not set(also) <= set(ON_REQUEST):
        raise UsageError(f"also takes a list of {' and '.join(ON_REQUEST)}")
    listed, model = _as_table(texts)["text"].fill_null("").to_pylist(), _models((), cache_folder())["phi"]
    by_text = (
        identifiers
        for at in range(0, len(listed), CHUNK_ROWS)
        for identifiers in model.find(listed[at : at + CHUNK_ROWS], also)
    )
    return IDENTIFIERS.from_rows(
        [
            {"text_no": number, "type": kind, "start_char": start, "end_char": end}
            for number, identifiers in enumerate(by_text)
            for start, end, kind in identifiers
        ]
    )


def _require_language(language: str) -> None:
    if language not in LANGUAGES:
        raise UsageError(f"language must be one of {', '.join(LANGUAGES)}")


def _as_table(reports: Any) -> pa.Table:
    if hasattr(reports, "__arrow_c_stream__") and (hasattr(reports, "columns") or hasattr(reports, "schema")):
        return pa.table(reports)
    texts = None if isinstance(reports, str | bytes | dict) or not hasattr(reports, "__iter__") else list(reports)
    if texts is None or not all(isinstance(text, str) for text in texts):
        raise UsageError("extract takes a list of texts, or a table with report_id and text")
    cleaned = [text if text.isascii() else text.encode("utf-8", "replace").decode() for text in texts]
    return pa.table({"report_id": pa.array(map(str, range(len(texts))), TEXT), "text": pa.array(cleaned, TEXT)})


def _current(arrivals: pa.Table) -> pa.Table:
    _refuse(arrivals)
    if needs_no_resolving(arrivals):
        return arrivals.select(list(REPORTS.columns))
    with tempfile.TemporaryDirectory() as scratch, open_database(Path(scratch)) as connection:
        connection.from_arrow(arrivals.append_column("file_no", pa.repeat(0, len(arrivals)))).create("sent")
        resolve_versions(connection, Settings())
        _refuse(connection.sql("select row, reason from row_outcomes order by row").to_arrow_table())
        return connection.sql(CURRENT).to_arrow_table().cast(REPORTS.schema)


def _refuse(rows: pa.Table) -> None:
    if rows["reason"].null_count < len(rows):
        first = rows.select(["row", "reason"]).drop_null().to_pylist()[0]
        raise UsageError(f"the report at index {first['row']} cannot be read: {first['reason']}")


@cache
def _models(options: tuple[Any, ...], folder: Path) -> dict[str, Any]:
    for name, chosen in options:
        for key, value in chosen:
            if value not in EXTRACTORS[name].options[key]:
                raise UsageError(f"{key} must be one of {', '.join(EXTRACTORS[name].options[key])}")
    store = ModelStore(folder)
    return store.load_all(store.site_models({name: dict(chosen) for name, chosen in options}))
