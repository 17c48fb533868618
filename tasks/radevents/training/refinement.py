"""Staggered refinement (Wu et al. 2016): find where labels and model disagree, mend either, and score again."""

from dataclasses import asdict

from radevents.extractors.source_version import digest
from radevents.labels.comparing import arcs, entities, headline, tallies
from radevents.labels.exporting import rationale
from radevents.lake.home import Home
from radevents.lake.journal import Journal, Record, now
from radevents.learn.scoring import Score
from radevents.text.labels import Label
from radevents.training.trials import Trials


def refine(trials: Trials) -> tuple[list[tuple[Label, Label]], list[Record]]:
    """Take a step. Returns the disagreements, the surest first, and the task's log."""
    task, home = trials.task, trials.label_store.home
    labels = trials.label_store.current(task.name)
    # A model that has seen a label only repeats it.
    outcome = trials.cross_validate(labels, keep_repeats=True)
    pairs = [
        (gold, predicted)
        for gold, predicted in zip(outcome.gold, outcome.predicted, strict=True)
        if said(gold) != said(predicted)
    ]
    pairs.sort(key=lambda pair: -(pair[1].probability or 0))
    queue = Journal(home, "disagreements")
    queue.erase(lambda record: record["task"] == task.name)
    queue.append(
        {**asdict(gold), "predicted": predicted.value, "probability": predicted.probability}
        for gold, predicted in pairs
    )

    state = {"labels": digest(label.id for label in labels), "model": trials.fingerprints[task.extractor]}
    scored, measure = tallies(task, outcome.gold, outcome.predicted), headline(task)[0]
    return pairs, log_step(
        home, task.name, state, scored[measure].of(), scored.get("tokens", scored[measure]).kappa(), len(pairs)
    )


def log_step(
    home: Home, task: str, state: dict[str, str], score: Score, kappa: float, disagreements: int
) -> list[Record]:
    """Unless neither labels nor model have changed. Returns the task's log."""
    journal = Journal(home, "refinement")
    log = [record for record in journal.read() if record["task"] == task]
    if not log or any(log[-1][key] != value for key, value in state.items()):
        step = "baseline" if not log else "annotation" if log[-1]["labels"] != state["labels"] else "system"
        scores = {**score._asdict(), "kappa": kappa, "disagreements": disagreements}
        log.append({"task": task, "step": step, "at": now(), **state, **scores})
        journal.append(log[-1:])
    return log


def said(label: Label) -> object:
    """What a label says, in a form that two can be compared by."""
    return label.value or (entities(label), arcs(label))


def differences(gold: Label, predicted: Label) -> tuple[str, str, str]:
    """What the label says, what the model says, and the evidence."""
    if gold.value:
        return (
            gold.value,
            predicted.value or "",
            rationale(predicted) or gold.text[max(0, gold.start - 150) : gold.end + 150],
        )

    def only(label: Label, other: Label) -> str:
        spans = [f"{kind}: {label.text[a:b]}" for (a, b), kind in entities(label).items() - entities(other).items()]
        links = [
            f"{kind}: {label.text[slice(*a)]} -> {label.text[slice(*b)]}"
            for (a, b), kind in arcs(label).items() - arcs(other).items()
        ]
        return "\n".join(sorted(spans) + sorted(links))

    return only(gold, predicted), only(predicted, gold), ""


def should_stop(log: list[Record]) -> bool:
    """Whether the last step failed to raise kappa."""
    return len(log) > 1 and log[-1]["kappa"] <= log[-2]["kappa"]
