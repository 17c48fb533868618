"""radevents snapshot"""

from argparse import Namespace

from radevents.cli.display import progress_bars, show_rows
from radevents.errors import RadeventsError
from radevents.lake.home import Home
from radevents.snapshots.manifest import NAME, changed_rows, changed_settings, locate, problems, read_snapshot


def main(options: Namespace) -> int:
    """Carry out one action on snapshots."""
    actions = {"create": _create, "list": _list, "verify": _verify, "diff": _diff, "export": _export}
    actions[options.action](Home.at(options.home), options)
    return 0


def _create(home: Home, options: Namespace) -> None:
    from radevents.snapshots.cohort import Cohort
    from radevents.snapshots.create import create_snapshot

    cohort = Cohort(options.institution, options.modality, options.since, options.until, options.where)
    chosen = {
        "is_identified": options.identified,
        "also": options.remove,
        "kept_columns": options.keep_columns,
        "workers": options.workers,
    }
    with progress_bars() as progress:
        manifest = create_snapshot(home, options.name, cohort, progress=progress, **chosen)
    print(f"Wrote {manifest['files']['reports.parquet']['rows']:,} reports to {home.snapshots / options.name}.")
    if options.identified:
        print("It is IDENTIFIED: it holds names, ids and true dates.")
    else:
        print("Automatic de-identification misses some identifiers: have a sample read before you share it.")


def _list(home: Home, _: Namespace) -> None:
    home.require()
    rows = []
    for path in sorted(home.snapshots.glob(f"[!.]*/{NAME}")):
        try:
            manifest = read_snapshot(path.parent)
            kind = "de-identified" if manifest["is_deidentified"] else "IDENTIFIED"
            cohort = "; ".join(f"{key} {value}" for key, value in manifest["cohort"].items() if value) or "all"
            reports = manifest["files"]["reports.parquet"]["rows"]
            rows.append([path.parent.name, manifest["created_at"], kind, reports, cohort])
        except (RadeventsError, KeyError):
            rows.append([path.parent.name, "", "unreadable", "", ""])
    show_rows(["name", "made (UTC)", "kind", "reports", "cohort"], rows)


def _verify(home: Home, options: Namespace) -> None:
    folder = locate(home, options.name)
    if differences := list(problems(folder)):
        raise RadeventsError(f"{folder} is not as it was made: {'; '.join(differences)}. Copy it again")
    print(f"{folder} is as it was made. Its checksum is {read_snapshot(folder)['sha256']}.")


def _diff(home: Home, options: Namespace) -> None:
    old, new = locate(home, options.old), locate(home, options.new)
    if settings := changed_settings(read_snapshot(old), read_snapshot(new)):
        show_rows(["", old.name, new.name], settings)
    if rows := list(changed_rows(old, new)):
        show_rows(["table", old.name, new.name, "added", "removed"], rows, "Rows (a changed one counts as both)")
    else:
        print("Their tables hold the same rows.")


def _export(home: Home, options: Namespace) -> None:
    from radevents.snapshots.export import export_snapshot

    print(export_snapshot(locate(home, options.name), options.format, options.out, options.vocabulary))
