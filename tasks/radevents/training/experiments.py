"""The published grids. Every cell is cross-validated, with features ranked inside each training fold."""

from collections.abc import Callable, Sequence
from itertools import product
from pathlib import Path
from typing import Any

from radevents.errors import UsageError
from radevents.labels.comparing import headline, tallies
from radevents.text.labels import Label
from radevents.training.trials import Trials

THRESHOLDS = (50, 250, 2500, 15000)
BALANCES = (1, 2, 5, 10, 25, 50, None)


def grid(trials: Trials, labels: Sequence[Label], thresholds: Sequence[int] | None) -> list[dict[str, Any]]:
    """The settings of each cell to try."""
    if trials.task.name == "recommendation":
        return [{"k": k} for k in BALANCES]
    if trials.task.kind != "report":
        raise UsageError("experiments are for report tasks and for recommendation")
    # Snippets can be neither learned nor given without labels that have a rationale.
    has_rationale = any(label.marks for label in labels)
    scopes = ["report", "predicted", "both", *["gold"] * has_rationale]
    cells = product(("baseline", "event", "all"), scopes, thresholds or THRESHOLDS)
    return [{"features": features, "scope": scope, "top": top} for features, scope, top in cells]


def run_grid(
    trials: Trials,
    labels: Sequence[Label],
    cells: list[dict[str, Any]],
    use_starter: bool,
    progress: Callable[[str, int, int], None],
) -> list[dict[str, Any]]:
    """A row for each cell, with its settings and its scores in percent."""
    rows, (measure, average) = [], headline(trials.task)
    for done, cell in enumerate(cells):
        progress("Cross-validating", done, len(cells))
        outcome = trials.cross_validate(labels, use_starter=use_starter, **cell)
        tally = tallies(trials.task, outcome.gold, outcome.predicted)[measure]
        scores = *tally.of()[:2], tally.f1(average), *tally.interval(average)
        named = dict(
            zip(("precision", "recall", "f1", "f1_low", "f1_high"), (round(100 * s, 1) for s in scores), strict=True)
        )
        rows.append(
            {
                **{key: "all" if value is None else value for key, value in cell.items()},
                **named,
                "items": len(outcome.gold),
            }
        )
    progress("Cross-validating", len(cells), len(cells))
    return rows


def plot(path: Path, title: str, rows: list[dict[str, Any]]) -> None:
    """Draw the rows of run_grid into an image file."""
    from matplotlib.figure import Figure

    if "k" in rows[0]:
        across, panels = (
            "k",
            {title: {name: [(r["k"], r[name]) for r in rows] for name in ("precision", "recall", "f1")}},
        )
    else:
        across, panels = "features kept", {}
        for row in rows:
            panels.setdefault(f"{title}: {row['scope']}", {}).setdefault(row["features"], []).append(
                (row["top"], row["f1"])
            )
    figure = Figure(figsize=(4.2 * len(panels), 3.6), layout="constrained")
    for axes, (name, lines) in zip(
        figure.subplots(1, len(panels), sharey=True, squeeze=False)[0], panels.items(), strict=True
    ):
        for label, points in lines.items():
            axes.plot([str(x) for x, _ in points], [y for _, y in points], marker="o", label=label)
        axes.set(title=name, xlabel=across, ylabel="%" if across == "k" else "macro F1, %")
        axes.legend()
    figure.savefig(path, dpi=120)
