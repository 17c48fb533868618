"""radevents evaluate"""

import json
from argparse import Namespace
from collections import Counter
from typing import Any

from radevents.cli.display import percent, show_rows
from radevents.cli.evaluate_links import link_results, show_link_results
from radevents.cli.labels import open_label_store
from radevents.errors import UsageError
from radevents.labels.comparing import arcs, attachment, tallies, tally
from radevents.labels.finding_details import DetailTask, published_values
from radevents.lake.home import Home
from radevents.learn.scoring import Tally
from radevents.text.labels import Label
from radevents.training.trials import Outcome, Trials


def main(options: Namespace) -> int:
    """Score a task on its labels, by cross-validation or with the model in use."""
    label_store = open_label_store(Home.at(options.home))
    task = label_store.task(options.task)
    if isinstance(task, DetailTask):
        _score_warehouse(Home.at(options.home), task, label_store.current(task.name), options.format)
        return 0
    trials, labels = Trials(label_store, task), label_store.current(task.name)
    learned = {label.id for label in trials.champion_labels.get(task, [])}
    if not options.as_is:
        outcome = trials.cross_validate(labels, options.keep_repeats, use_starter=not options.no_starter)
    elif unseen := [label for label in labels if label.id not in learned and trials.has_champion]:
        outcome = trials.add(Outcome(), trials.champion(), unseen)
    else:
        raise UsageError(f"{task.name} has no model in use, or no labels that it was not trained on")
    scored = tallies(task, outcome.gold, outcome.predicted)
    result: dict[str, Any] = {"task": task.name, "items": len(outcome.gold), "repeats_left_out": outcome.repeats}
    if task.kind == "trees":
        scored["arcs_on_predicted_entities"] = scored.pop("arcs")
        scored["arcs_on_gold_entities"] = tally(outcome.gold, outcome.predicted_on_gold, arcs)
        runs = {"gold": outcome.predicted_on_gold, "predicted": outcome.predicted}
        result["attachment"] = {
            f"{kind} entities, {words}": dict(zip(("LA", "UAS", "LAS"), scores, strict=True))
            for kind, predicted in runs.items()
            for words, scores in attachment(outcome.gold, predicted).items()
        }
    if task.kind == "links":
        scored["closed_links_on_predicted_entities"] = scored.pop("links")
        result |= link_results(outcome)
    result["measures"] = {name: _summary(counts) for name, counts in scored.items()}
    if options.format == "json":
        print(json.dumps(result, indent=1))
    else:
        _show(result)
    return 0


def _score_warehouse(home: Home, task: DetailTask, labels: list[Label], form: str) -> None:
    """Rules read this value, so there is nothing to train or hold out."""
    published = published_values(home, task, labels)
    pairs = Counter((label.value, row.value) for label, row in zip(labels, published, strict=True) if row)
    if not pairs:
        raise UsageError(f"no finding in the warehouse has a label of {task.name}")
    agreeing = sum(count for (labelled, value), count in pairs.items() if labelled == value)
    differences = [[*pair, count] for pair, count in pairs.most_common() if pair[0] != pair[1]]
    result = {"task": task.name, "items": pairs.total(), "agreeing": agreeing, "unmatched": published.count(None)}
    if form == "json":
        print(json.dumps({**result, "differences": differences}, indent=1))
        return
    print(f"{task.name}: the warehouse agrees with {agreeing:,} of {pairs.total():,} labels.")
    if None in published:
        print(f"{published.count(None):,} more are on words where it has no finding.")
    if differences:
        show_rows(["labelled", "published", "findings"], differences)


def _summary(counts: Tally) -> dict[str, Any]:
    return {
        "classes": {name: counts.of(name)._asdict() for name in counts.classes},
        "micro": {**counts.of()._asdict(), "interval": counts.interval("micro")},
        "macro": {"f1": counts.f1("macro"), "interval": counts.interval("macro")},
        "confusion": [[*pair, count] for pair, count in sorted(counts.confusion.items(), key=str)],
    }


def _show(result: dict[str, Any]) -> None:
    print(f"{result['task']}: {result['items']:,} items; {result['repeats_left_out']:,} more repeat a training text.")
    for name, summary in result["measures"].items():
        rows = []
        for kind, s in {**summary["classes"], "micro": summary["micro"], "macro": summary["macro"]}.items():
            scores = [percent(s[key]) if key in s else "" for key in ("precision", "recall", "f1")]
            rows.append([kind, *scores, "-".join(map(percent, s.get("interval", ()))), s.get("support", "")])
        show_rows(
            ["class", "precision", "recall", "F1", "95% interval", "gold"], rows, name.replace("_", " ").capitalize()
        )
    confusion = {(a or "none", b or "none"): n for a, b, n in next(iter(result["measures"].values()))["confusion"]}
    names = sorted({name for pair in confusion for name in pair})
    show_rows(
        ["gold \\ predicted", *names], [[a, *(confusion.get((a, b), 0) for b in names)] for a in names], "Confusion"
    )
    if "links" in result:
        show_link_results(result)
    if "attachment" in result:
        rows = [[name, *map(percent, scores.values())] for name, scores in result["attachment"].items()]
        show_rows(["", "LA", "UAS", "LAS"], rows, "Attachment")
