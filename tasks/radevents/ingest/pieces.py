"""Keep the pieces of a broken row together with its ids, so that forgetting its patient finds them all."""

from collections.abc import Iterable, Iterator

from radevents.ingest.rows import Rows

PIECE = "the line is no whole row, and may be the rest of the one before: check its quotation marks and line breaks"
IDS = ("institution", "patient_id", "report_id")


def gather_pieces(chunks: Iterable[Rows]) -> Iterator[Rows]:
    """Each piece is still a refused row, but its text moves to the first refused row of its run. A chunk is held
    back, since a run may go on in the next."""
    held: Rows | None = None
    first: tuple[Rows, int] | None = None
    for rows in chunks:
        pieces = [at for at, problem in rows.problems.items() if problem == PIECE and "text" in rows.columns]
        moved: list[str] = []
        for at in pieces:
            before, place = (rows, at - 1) if at else (held, len(held.numbers) - 1 if held else -1)
            if not before or before.problems.get(place) != PIECE or not first or first[0] not in (rows, held):
                _add(first, moved)
                if before and place in before.problems and "text" in before.columns:
                    first = before, place
                else:
                    first = rows, at
                    moved += [before.columns[name][place] or "" for name in IDS if before and name in before.columns]
            moved.append(rows.columns["text"][at] or "")
            rows.columns["text"][at] = None
        _add(first, moved)
        if held:
            yield held
        held = rows if rows.numbers else None
        if not held:
            yield rows
    if held:
        yield held


def _add(row: tuple[Rows, int] | None, moved: list[str]) -> None:
    if row and moved:
        texts = row[0].columns["text"]
        texts[row[1]] = "\n".join(filter(None, [texts[row[1]], *moved]))
        moved.clear()
