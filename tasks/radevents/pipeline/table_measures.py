"""Count the faults in the extractors' stored tables, for the output gate.

A report's rows all lie in the files of its shard, so each shard is read and counted by itself. Time is linear in the
rows and the text, and memory does not grow with the number of shards.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numba
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from radevents.extractors import OUTPUTS
from radevents.lake.home import Home
from radevents.lake.manifest import Manifest, shard_path
from radevents.lake.parquet import read_table
from radevents.tables import Table

MOST_SHARDS_AT_ONCE = 4
Faults = dict[str, Counter[str]]  # table -> a measure of expectations/output_tables.json -> how many rows


def count_faults(home: Home, manifest: Manifest, shards: Sequence[str]) -> Faults:
    """The faults of those shards together. A table has only the measures that its columns allow."""
    files: dict[str, dict[str, list[Path]]] = defaultdict(lambda: defaultdict(list))
    for name in OUTPUTS:
        for path in manifest.paths(home, name):
            files[path.stem][name].append(path)
    totals = {name: Counter(dict.fromkeys(_measures_of(table), 0)) for name, table in OUTPUTS.items()}
    with ThreadPoolExecutor(min(MOST_SHARDS_AT_ONCE, pa.cpu_count())) as threads:
        for faults in threads.map(lambda shard: _faults_of_shard(shard_path(home, shard), files[shard]), shards):
            for name in faults:
                totals[name].update(faults[name])
    return totals


class ShardReports:
    """The reports that a shard's rows must point into."""

    def __init__(self, reports: pa.Table) -> None:
        self.keys, self.revisions = reports["report_key"].combine_chunks(), reports["revision"].combine_chunks()
        self.text, bounds = _as_bytes(reports["text"])
        # In UTF-8, a character's bytes after the first have the form 10xxxxxx. Most texts have few of them.
        further_bytes = np.flatnonzero(self.text.view(np.int8) < -64)
        self.characters_of_further_bytes = further_bytes - np.arange(len(further_bytes)) - 1
        self.character_bounds = bounds - np.searchsorted(further_bytes, bounds)

    def faults_in(self, table: Table, rows: pa.Table) -> Counter[str]:
        """The faults among some stored rows of a table."""
        places, faults = self._places_of(rows), Counter[str]()
        faults["rows_without_report"] = int((places < 0).sum())
        if "report_key" in table.key:
            faults["repeated_keys"] = _repeated(rows.select(list(table.key)))
        if "start_char" in table.columns:
            first, after_last = self.character_bounds[places], self.character_bounds[places + 1]
            starts, ends = (first + rows[name].fill_null(-1).to_numpy() for name in ("start_char", "end_char"))
            is_inside = (places >= 0) & (first <= starts) & (starts < ends) & (ends <= after_last)
            faults["spans_outside_text"] = int((~is_inside).sum())
            if "text" in table.columns:
                starts, ends = (self._byte_of(np.where(is_inside, at, 0)) for at in (starts, ends))
                is_quoted = _are_equal(self.text, starts, ends, *_as_bytes(rows["text"]))
                faults["misquoted"] = int((~(is_inside & is_quoted)).sum())
        return faults

    def _places_of(self, rows: pa.Table) -> np.ndarray:
        """For each row, the place of its report, or -1 if the shard does not hold it in that revision."""
        keys = pc.dictionary_encode(rows["report_key"]).combine_chunks()
        places = pc.index_in(keys.dictionary, self.keys).take(keys.indices)
        is_same_revision = pc.equal(self.revisions.take(places), rows["revision"])
        return pc.if_else(is_same_revision, places, -1).fill_null(-1).to_numpy()

    def _byte_of(self, characters: np.ndarray) -> np.ndarray:
        return characters + np.searchsorted(self.characters_of_further_bytes, characters)


def _measures_of(table: Table) -> list[str]:
    has_span = "start_char" in table.columns
    applies = {
        "repeated_keys": bool(table.key),
        "rows_without_report": True,
        "spans_outside_text": has_span,
        "misquoted": has_span and "text" in table.columns,
    }
    return [measure for measure in applies if applies[measure]]


def _faults_of_shard(shard: Path, files: Mapping[str, list[Path]]) -> Faults:
    reports, faults = ShardReports(read_table(shard, ["report_key", "revision", "text"])), {}
    for name, paths in files.items():
        table = OUTPUTS[name]
        span = ("start_char", "end_char", "text") if "start_char" in table.columns else ()
        columns = ["revision", *(column for column in table.columns if column in ("report_key", *table.key, *span))]
        if rows := pa.concat_tables((_read(path, columns) for path in paths), promote_options="default"):
            faults[name] = reports.faults_in(table, rows.combine_chunks())
    return faults


def _read(path: Path, columns: list[str]) -> pa.Table:
    with pq.ParquetFile(path, read_dictionary=["report_key"]) as file:
        return file.read(columns, use_threads=False)


def _repeated(keys: pa.Table) -> int:
    """Each key becomes one number, since numbers are sorted far more quickly than rows are grouped."""
    parts = []
    for column in keys.columns:
        numbers = column if pa.types.is_integer(column.type) else pc.dictionary_encode(column).combine_chunks().indices
        part = numbers.fill_null(-1).to_numpy().astype(np.int64)
        parts.append(part - part.min())
    in_order = np.sort(np.ravel_multi_index(parts, [part.max() + 1 for part in parts]))
    return int((in_order[1:] == in_order[:-1]).sum())


def _as_bytes(column: pa.ChunkedArray) -> tuple[np.ndarray, np.ndarray]:
    """A column's texts as one run of UTF-8, and the bounds of each in it."""
    texts = column.fill_null("").cast(pa.large_string()).combine_chunks()
    _, bounds, content = texts.buffers()
    bounds = np.frombuffer(bounds, np.int64)[texts.offset : texts.offset + len(texts) + 1]
    return np.frombuffer(content or b"", np.uint8)[: bounds[-1]], bounds


@numba.njit(cache=True, nogil=True)
def _are_equal(
    text: np.ndarray, starts: np.ndarray, ends: np.ndarray, quotes: np.ndarray, bounds: np.ndarray
) -> np.ndarray:
    are_equal = np.zeros(len(starts), np.bool_)
    for row in range(len(starts)):
        span, quote = text[starts[row] : ends[row]], quotes[bounds[row] : bounds[row + 1]]
        if len(span) == len(quote):
            differences = 0
            for at in range(len(span)):
                differences |= span[at] ^ quote[at]
            are_equal[row] = differences == 0
    return are_equal
