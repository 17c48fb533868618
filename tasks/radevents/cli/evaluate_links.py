"""What `radevents evaluate` adds for temporal links."""

from functools import partial
from itertools import product
from typing import Any

from radevents.cli.display import percent, show_rows
from radevents.labels.comparing import tally
from radevents.labels.link_scores import BASELINES, awareness, baseline, contradictions, links_of, time_scores
from radevents.training.trials import Outcome

SHARES = ("precision", "recall", "f1")


def link_results(outcome: Outcome) -> dict[str, Any]:
    """The scores of links and time expressions, beside those of two baselines."""
    gold, predicted = outcome.gold, outcome.predicted_on_gold
    systems = {"model": predicted} | {
        name: [baseline(label, relation) for label in predicted] for name, relation in BASELINES.items()
    }
    links: dict[str, dict[str, Any]] = {}
    for scope, classes in product(("original", "closed", "stated against closed"), (12, 3)):
        scores = links[f"{scope}, {classes} classes"] = {}
        for name, labels in systems.items():
            if scope == "stated against closed":
                scores[name] = awareness(gold, labels, classes == 3)._asdict()
            else:
                counts = tally(gold, labels, partial(links_of, is_closed=scope == "closed", is_coarse=classes == 3))
                scores[name] = {**counts.of()._asdict(), "interval": counts.interval("micro")}
    clashes = {"gold": contradictions(gold), "model": contradictions(predicted)}
    return {"links": links, "contradictions": clashes, "times": time_scores(gold, outcome.predicted)}


def show_link_results(result: dict[str, Any]) -> None:
    """Print what link_results gave."""
    rows = []
    for name, scores in result["links"].items():
        model, others = scores["model"], [percent(scores[other]["f1"]) for other in BASELINES]
        interval = "-".join(map(percent, model.get("interval", ())))
        rows.append([name, *(percent(model[key]) for key in SHARES), interval, model["support"], *others])
    columns = ["links", "precision", "recall", "F1", "95% interval", "gold", *BASELINES]
    show_rows(columns, rows, "Links on gold entities, with the F1 of two baselines")
    clashes, times = result["contradictions"], result["times"]
    print(f"Links that contradict others: {clashes['gold']:,} in the labels, {clashes['model']:,} of the model's.")
    rows = [[n, *(percent(times[n][key]) for key in SHARES), times[n]["support"]] for n in ("overlapping", "exact")]
    show_rows(["spans", "precision", "recall", "F1", "gold"], rows, "Time expressions")
    print(f"Values matched: {times['values_matched']:,} of {times['well_formed_values']:,} that are ISO 8601.")
