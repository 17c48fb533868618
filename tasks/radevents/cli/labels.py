"""radevents labels"""

import getpass
from argparse import Namespace
from collections import Counter
from dataclasses import replace
from itertools import combinations

from radevents.cli.display import percent, show_rows
from radevents.errors import UsageError
from radevents.ingest.small_tables import write_small_table
from radevents.labels.comparing import tallies
from radevents.labels.exporting import ITEM_COLUMNS, export, item_cells, make_private, require_new
from radevents.labels.importing import Importer
from radevents.labels.store import HELD_OUT_FOLD, LabelStore, own_schema
from radevents.lake.home import Home
from radevents.lake.warehouse import create_home
from radevents.settings import TASK_NAME


def main(options: Namespace) -> int:
    """Carry out one action on the labels of a home or a snapshot."""
    home = Home.at(options.home)
    if options.action == "import" or (options.action == "refine" and home.is_snapshot):
        create_home(home)
    actions = {"import": _import, "export": _export, "list": _list, "agreement": _agreement, "refine": _refine}
    actions[options.action](open_label_store(home), options)
    return 0


def open_label_store(home: Home) -> LabelStore:
    """A home's labels. Those of a snapshot, which never changes, are opened in a temporary home."""
    if home.is_snapshot:
        from radevents.snapshots.labels import scratch_home

        return LabelStore(scratch_home(home.root))
    home.require()
    return LabelStore(home)


def _import(label_store: LabelStore, options: Namespace) -> None:
    if options.own_schema and (
        (options.task in label_store.tasks and label_store.tasks[options.task] != own_schema(options.task))
        or not TASK_NAME.fullmatch(options.task or "")
    ):
        raise UsageError("--own-schema needs --task with a new name, of small letters, digits and underscores")
    task = own_schema(options.task) if options.own_schema else options.task and label_store.task(options.task)
    labels = Importer(label_store, task, options.institution).read(options.paths)
    by = {"is_adjudication": options.adjudication}
    added = label_store.add(
        replace(label, annotator=options.annotator or label.annotator or getpass.getuser(), **by) for label in labels
    )
    loose = sum("institution" not in label.report for label in labels)
    print(f"Imported {added:,} labels; {len(labels) - added:,} were known already.")
    if loose:
        print(f"{loose:,} are of texts that are not in the warehouse, so their folds cannot keep a patient together.")


def _export(label_store: LabelStore, options: Namespace) -> None:
    task = label_store.task(options.task)
    if options.collection or options.sample:
        from radevents.training import sampling
        from radevents.training.trials import Trials

        trials = Trials(label_store, task)
        labels = (
            sampling.sample(trials, options.sample, options.seed)
            if options.sample
            else sampling.collection(trials, options.collection)
        )
    elif not (labels := label_store.current(task.name, options.annotator)):
        raise UsageError(f"there are no labels of {task.name} to export")
    export(task, labels, options.out, options.format, is_blank=bool(options.collection or options.sample))
    reports = {label.report["report_key"] for label in labels}
    print(f"Wrote {len(reports):,} reports to {options.out}. It holds report text.")


def _list(label_store: LabelStore, _: Namespace) -> None:
    rows = []
    for name, task in label_store.tasks.items():
        current, people = (
            label_store.current(name),
            Counter(label.annotator for label in label_store.history.get(name, [])),
        )
        held_out = sum(label.fold == HELD_OUT_FOLD for label in current)
        rows.append([name, task.kind, len(current), held_out, ", ".join(f"{who} ({n})" for who, n in people.items())])
    show_rows(["task", "kind", "labelled items", "held out", "labels given"], rows)


def _agreement(label_store: LabelStore, options: Namespace) -> None:
    task, rows = label_store.task(options.task), []
    people = sorted({label.annotator for label in label_store.history.get(task.name, []) if not label.is_adjudication})
    for pair in combinations(people, 2):
        first, second = ({label.item: label for label in label_store.current(task.name, who)} for who in pair)
        if shared := sorted(first.keys() & second.keys()):
            for name, tally in tallies(
                task, [first[item] for item in shared], [second[item] for item in shared]
            ).items():
                kappa = f"{tally.kappa():.3f}" if name in ("classes", "tokens") else ""
                weighted = f"{tally.kappa(task.classes):.3f}" if task.is_ordered else ""
                rows.append([" and ".join(pair), len(shared), name, *map(percent, tally.of()[:3]), kappa, weighted])
    if not rows:
        raise UsageError(f"no item of {task.name} has labels from two annotators")
    show_rows(["annotators", "items", "by", "precision", "recall", "F1", "kappa", "weighted kappa"], rows)


def _refine(label_store: LabelStore, options: Namespace) -> None:
    from radevents.training import chart_review
    from radevents.training.refinement import differences, refine, should_stop
    from radevents.training.trials import Trials

    task, who = (
        None if options.task == chart_review.TASK else label_store.task(options.task),
        options.annotator or getpass.getuser(),
    )
    if options.out:
        require_new(options.out)
    if task is None:
        if options.adjudications:
            chart_review.add_review(label_store.home, options.adjudications, who)
        header, (rows, log) = [*chart_review.COLUMNS], chart_review.compare(label_store.home)
    else:
        if options.adjudications:
            labels = Importer(label_store, task, None).read([options.adjudications])
            label_store.add(replace(label, annotator=who, is_adjudication=True) for label in labels)
        pairs, log = refine(Trials(label_store, task))
        header = [*ITEM_COLUMNS, "labelled", "predicted", "evidence", "probability", "label"]
        rows = [
            [*item_cells(gold), *differences(gold, predicted), predicted.probability, ""] for gold, predicted in pairs
        ]
    if options.out:
        make_private(options.out)
        with options.out.open("w", newline="", encoding="utf-8") as file:
            write_small_table(file, header, rows)
    steps = [
        [
            r["step"],
            r["at"],
            *(percent(r[k]) for k in ("precision", "recall", "f1")),
            f"{r['kappa']:.3f}",
            r["disagreements"],
        ]
        for r in log
    ]
    show_rows(["step", "at (UTC)", "precision", "recall", "F1", "kappa", "disagreements"], steps)
    next_step = "Mend the model, or fill in `label` in the file from --out and give it back with --adjudications."
    print("Kappa no longer rises: stop here." if should_stop(log) else next_step)
