"""Pull from a source's query or folder, and move its position on once what it gave has been accepted.

A pull gives deliveries like those of the inbox. Its new position goes into the draft manifest, so it counts only when
the run is published. A source that fails gives a delivery that is refused, and is asked for the same rows next time.
"""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from radevents.errors import RadeventsError, UnreadableFile
from radevents.ingest.contract import key_of
from radevents.ingest.file_labels import naming_only
from radevents.ingest.remote import Position
from radevents.lake.manifest import Manifest, PullState
from radevents.lake.parquet import read_table, write_table
from radevents.pipeline.arrivals import forgotten_in, store_arrivals, store_rows
from radevents.pipeline.deliveries import Delivery, group_files
from radevents.pipeline.run import Run
from radevents.pipeline.state import FileRead, Pull
from radevents.tables import BOOL, INT, TEXT

# A row for each row or object that a pull saw. `file_no` is that of an object that tonight's run has read.
SEEN = pa.schema({"hash": pa.uint64(), "file_no": INT, "is_set_aside": BOOL})
NEVER_PULLED = PullState(fingerprint="", mark="", run_id="", has_failed=False)
# Rejected rows are kept in the home, so a pull that had only such rows need not be made again.
LOSES_NO_ROW = "some_row_is_usable"


def pull(run: Run, institution: str, read_before: dict[str, tuple[int, int]]) -> None:
    """Read what is new at the source into the run's arrivals, and save a `Pull`."""
    state, source = run.parent.pulls.get(institution, NEVER_PULLED), run.settings.source(institution)
    seen = pa.concat_tables([SEEN.empty_table(), *map(read_table, run.parent.paths(run.home, _table(institution)))])
    if run.plan.is_replay:
        seen = seen.filter(pc.invert(seen["is_set_aside"]))
    last = Position(state["fingerprint"], state["mark"], np.sort(seen["hash"].to_numpy()))
    # Each try from one position has the same key, so that its rejects take the place of the last try's.
    outcome = FileRead(key_of("pull", institution, state["run_id"]))
    whole = Delivery(_number(run, institution, 0), [], f"{institution} ({source.pulls_from})", institution)
    if source.query:
        pulled, seen = _pull_query(run, whole, last, outcome)
    else:
        pulled, seen = _pull_folder(run, whole, last, outcome, seen, read_before)
    if outcome.rows or outcome.problem or state["has_failed"]:  # a pull with nothing new still ends an earlier failure
        run.save(outcome, whole.number)
        pulled = replace(pulled, deliveries=[whole, *pulled.deliveries])
    write_table(_seen_path(run, institution), seen)
    run.save(pulled, run.plan.pulls.index(institution))


def note_pulls(run: Run, draft: Manifest) -> None:
    """Put each source's new position in the draft. A query whose rows were refused stays where it was."""
    set_aside = pa.array({check.file_no for check in run.failed_input_checks}, INT)
    for institution, pulled in run.pulls.items():
        state = draft.pulls.get(institution, NEVER_PULLED)
        has_failed = _has_failed(run, institution)
        state = draft.pulls[institution] = PullState(**{**state, "has_failed": has_failed})
        if not has_failed:
            state["run_id"] = run.id
        if pulled.fingerprint is None or (has_failed and run.settings.source(institution).query):
            continue
        state["fingerprint"], state["mark"] = pulled.fingerprint, pulled.mark
        seen, path = read_table(_seen_path(run, institution)), run.private("pulls")
        is_set_aside = pc.or_(seen["is_set_aside"], pc.is_in(seen["file_no"], set_aside))
        path = path.with_stem(f"{path.stem}-{run.plan.pulls.index(institution)}")
        write_table(path, pa.table([seen["hash"], pa.nulls(len(seen), INT), is_set_aside], schema=SEEN))
        draft.files[_table(institution)] = [run.home.relative(path)]


def pulled_queries(run: Run) -> pa.Table:
    """A row for each query whose rows were accepted tonight, for sql/pulled_queries.sql."""
    rows = [
        {"file_no": delivery.number, "source_file": delivery.name, "is_afresh": pulled.is_afresh}
        for name, pulled in run.pulls.items()
        if run.settings.source(name).query and not _has_failed(run, name)
        for delivery in pulled.deliveries
    ]
    return pa.Table.from_pylist(rows, pa.schema({"file_no": INT, "source_file": TEXT, "is_afresh": BOOL}))


def _pull_query(run: Run, whole: Delivery, last: Position, outcome: FileRead) -> tuple[Pull, pa.Table]:
    from radevents.ingest.remote.queries import QueryPull

    query = QueryPull(run.settings.source(whole.institution), last)
    store_rows(query.read, whole, run.settings, run.arrivals(whole), forgotten_in(run.home), outcome)
    if outcome.problem:
        return Pull(), SEEN.empty_table()
    position = query.position
    return Pull([], position.fingerprint, position.mark, query.is_afresh), _seen_rows(position.seen)


def _pull_folder(
    run: Run, whole: Delivery, last: Position, outcome: FileRead, seen: pa.Table, before: dict[str, tuple[int, int]]
) -> tuple[Pull, pa.Table]:
    from radevents.ingest.remote.folders import fetch_new, fingerprint_of

    settings, institution, forgotten = run.settings, whole.institution, forgotten_in(run.home)
    source, spool = settings.source(institution), run.folder / f"fetched-{key_of(institution)}"
    fingerprint = fingerprint_of(source)
    # What a killed run had fetched may hold a forgotten patient.
    for left in [] if run.scratch else run.home.runs.glob(f"*/{spool.name}"):
        shutil.rmtree(left, ignore_errors=True)
    try:
        with naming_only(spool):
            fetched = fetch_new(source, last if last.fingerprint == fingerprint else Position(), spool, institution)
        deliveries, file_nos = [], dict[int, int]()
        for place, delivery in enumerate(group_files(spool, fetched.copies, institution, settings), 1):
            delivery = replace(delivery, number=_number(run, institution, place))
            read = store_arrivals(delivery, settings, run.arrivals(delivery), forgotten, before, spool)
            run.save(read, delivery.number)
            file_nos |= {fetched.copies[Path(path)]: delivery.number for path in delivery.paths}
            deliveries.append(replace(delivery, paths=[], inbox=None))
        if not all(path.exists() for path in fetched.copies):
            raise RadeventsError("another run has begun to pull from the same folder, so run this one again")
    except UnreadableFile as problem:
        outcome.problem = str(problem)
        return Pull(), SEEN.empty_table()
    finally:
        shutil.rmtree(spool, ignore_errors=True)
    outcome.problem = fetched.problem
    seen = seen.filter(pc.is_in(seen["hash"], pa.array(fetched.seen, pa.uint64())))
    seen = pa.concat_tables([seen, _seen_rows(np.fromiter(file_nos, np.uint64), [*file_nos.values()])])
    return Pull(deliveries, fingerprint, waiting_files=fetched.waiting), seen


def _seen_rows(hashes: np.ndarray, file_nos: list[int] | None = None) -> pa.Table:
    numbers = pa.array(file_nos, INT) if file_nos else pa.nulls(len(hashes), INT)
    return pa.table([pa.array(hashes, pa.uint64()), numbers, pa.repeat(False, len(hashes))], schema=SEEN)


def _has_failed(run: Run, institution: str) -> bool:
    whole = _number(run, institution, 0)
    return any(check.file_no == whole and check.check_name != LOSES_NO_ROW for check in run.failed_input_checks)


def _number(run: Run, institution: str, place: int) -> int:
    """Sources are pulled at the same time, so they take turns at the numbers after those of the inbox."""
    pulls = run.plan.pulls
    return len(run.plan.deliveries) + place * len(pulls) + pulls.index(institution)


def _table(institution: str) -> str:
    return f"pulls.{institution}"


def _seen_path(run: Run, institution: str) -> Path:
    return run.folder / f"seen{run.plan.pulls.index(institution)}.parquet"
