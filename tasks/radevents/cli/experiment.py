"""radevents experiment"""

from argparse import Namespace

from radevents.cli.display import progress_bars, show_rows
from radevents.cli.labels import open_label_store
from radevents.ingest.small_tables import write_small_table
from radevents.lake.home import Home
from radevents.training.experiments import grid, plot, run_grid
from radevents.training.trials import Trials


def main(options: Namespace) -> int:
    """Cross-validate each cell of a task's grid, and write a table and a plot."""
    label_store = open_label_store(Home.at(options.home))
    task = label_store.task(options.task)
    trials, labels = Trials(label_store, task), label_store.current(task.name)
    options.out.mkdir(parents=True, exist_ok=True)
    with progress_bars() as progress:
        rows = run_grid(trials, labels, grid(trials, labels, options.thresholds), not options.no_starter, progress)
    table = [list(row.values()) for row in rows]
    with (options.out / f"{task.name}.csv").open("w", newline="", encoding="utf-8") as file:
        write_small_table(file, list(rows[0]), table)
    plot(options.out / f"{task.name}.png", task.name, rows)
    show_rows(list(rows[0]), table)
    print(f"Wrote {task.name}.csv and {task.name}.png to {options.out}. The best cell, being chosen, flatters itself.")
    return 0
