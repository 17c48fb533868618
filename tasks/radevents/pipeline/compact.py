"""Step: merge the small files that nights leave. The old ones stay for readers of recent versions."""

from pathlib import Path

import pyarrow.parquet as pq

from radevents.extractors import EXTRACTORS
from radevents.lake.database import open_database, parquet
from radevents.lake.manifest import Manifest, list_results, result_path, shard_path
from radevents.lake.parquet import write_query
from radevents.pipeline.run import Run
from radevents.pipeline.state import Approved, Marts

MOST_SMALL_FILES = 8
APPENDED = ("report_versions", "corpus_folds", "superseded", "identities", "patient_ids", "patient_facts")


def execute(run: Run) -> None:
    """Merge small shards and appended files, and approve the manifest for publishing."""
    draft, size = run.load(Marts).draft, run.settings.shard_reports
    small = [shard for shard, reports in draft.shards.items() if reports < size / 2]
    if len(small) >= MOST_SMALL_FILES and not draft.next_models:
        _merge_shards(run, draft, small[: 2 * MOST_SMALL_FILES])
    for table in APPENDED:
        paths = [path for path in draft.paths(run.home, table) if pq.read_metadata(path).num_rows < size / 2]
        if len(paths) >= MOST_SMALL_FILES:
            target = paths[0].with_name(f"{run.id}-merged.parquet")
            with open_database(run.folder) as connection:
                write_query(target, connection, f"select * from {parquet(paths, ', union_by_name = true')}")
            draft.files[table] = [name for name in draft.files[table] if run.home.root / name not in paths]
            draft.add(run.home, table, target)
    run.save(Approved(draft))


def _merge_shards(run: Run, draft: Manifest, shards: list[str]) -> None:
    """What was extracted from superseded revisions goes. Their text stays in report_versions."""
    home, merged = run.home, f"{run.id}-merged"
    superseded = draft.paths(home, "superseded")
    live = f" anti join {parquet(superseded)} using (report_key, revision)" if superseded else ""
    with open_database(run.folder) as connection:
        # Extractors rely on the order in which their upstream tables were written.
        connection.execute("set preserve_insertion_order = true")

        def merge(paths: list[Path], target: Path) -> int:
            rows = parquet(paths, ", filename = true, file_row_number = true, union_by_name = true")
            names = "stored.* exclude (filename, file_row_number)"
            order = "order by parse_filename(filename), file_row_number"
            return write_query(target, connection, f"select {names} from {rows} as stored{live} {order}")

        count = merge([shard_path(home, shard) for shard in shards], shard_path(home, merged))
        for model in draft.models.items():
            for table in EXTRACTORS[model[0]].stored_tables:
                merge(
                    [result_path(home, *model, table, shard) for shard in shards],
                    result_path(home, *model, table, merged),
                )
    draft.shards = {
        **{name: reports for name, reports in draft.shards.items() if name not in shards},
        **({merged: count} if count else {}),
    }
    draft.files["reports"] = [home.relative(shard_path(home, shard)) for shard in draft.shards]
    list_results(home, draft)
