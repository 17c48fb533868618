"""Train a challenger when a task's labels have changed, and promote it only on evidence."""

import random
from collections.abc import Sequence

from radevents.errors import describe
from radevents.extractors.declaration import Task
from radevents.extractors.source_version import digest
from radevents.labels.comparing import headline, tallies
from radevents.labels.store import HELD_OUT_FOLD, LabelStore, without_repeats
from radevents.lake.journal import Journal, Record, now
from radevents.learn.scoring import Tally
from radevents.text.labels import Label
from radevents.training.registry import Registry

FEWEST_HELD_OUT = 50
SMALLEST_GAIN = 0.01
SURE = 0.95  # the share of resamples in which the challenger must lead


def challenge_all(label_store: LabelStore, only: str | None = None) -> list[Record]:
    """Returns the registry's record of each challenger."""
    registry, records = Registry(label_store), []
    for name, task in label_store.learned_tasks.items():
        if only in (None, name) and task.classes and (labels := label_store.current(name)):
            tried, versions = digest(label.id for label in labels), registry.versions(name)
            if not versions or versions[-1]["tried"] != tried:
                training = [label for label in labels if label.fold != HELD_OUT_FOLD]
                held_out = [label for label in labels if label.fold == HELD_OUT_FOLD]
                held_out = without_repeats(label_store.of_other_patients(held_out, training), training)
                details = {"version": len(versions) + 1, "tried": tried, "label_ids": [label.id for label in training]}
                details |= _challenge(registry, task, len(versions) + 1, training, held_out)
                registry.record(name, "trained", **details)
                if details["is_promoted"]:
                    registry.promote(name, len(versions) + 1)
                records.append({"task": name, **details})
    return records


def _challenge(registry: Registry, task: Task, version: int, training: list[Label], held_out: list[Label]) -> Record:
    from radevents.training.trials import Trials

    trials, (measure, average) = Trials(registry.label_store, task), headline(task)
    predicted: dict[str, Sequence[Label]] = {"champion": [], "challenger": []}
    try:
        with trials.trained(training) as challenger:
            if held_out:
                items = trials.items(held_out)
                predicted["challenger"] = challenger.predict(task, items)
                if trials.has_champion:
                    predicted["champion"] = trials.champion().predict(task, items)
                else:  # a new task must beat chance: its own answers, given to the wrong reports
                    predicted["champion"] = random.Random(0).sample(predicted["challenger"], len(held_out))
    except Exception as error:  # labels that nothing can be learned from must not stop the night
        verdict = {"is_trained": False, "is_promoted": False, "reason": f"it could not be trained: {describe(error)}"}
        _record_scores(registry, task, version, {}, verdict, len(held_out))
        return verdict
    scored = {role: tallies(task, held_out, labels)[measure] for role, labels in predicted.items() if held_out}
    reason = _objection(task, scored, average, len(held_out))
    verdict = {
        "is_trained": True,
        "is_promoted": reason is None,
        "reason": reason or "it is better on the held-out labels",
    }
    _record_scores(registry, task, version, scored, verdict, len(held_out))
    return {**verdict, "scores": {role: round(tally.f1(average), 4) for role, tally in scored.items()}}


def _objection(task: Task, scored: dict[str, Tally], average: str, held_out: int) -> str | None:
    if held_out < FEWEST_HELD_OUT:
        return f"only {held_out} labels are held out, and {FEWEST_HELD_OUT} are needed"
    old, new = scored["champion"], scored["challenger"]
    if task.name == "recommendation" and new.of("recommendation").recall < old.of("recommendation").recall:
        return "it finds fewer of the recommendations"
    is_sure = (new.resampled(average) > old.resampled(average)).mean() >= SURE
    return None if is_sure and new.f1(average) - old.f1(average) >= SMALLEST_GAIN else "it is not clearly better"


def _record_scores(
    registry: Registry, task: Task, version: int, scored: dict[str, Tally], verdict: Record, held_out: int
) -> None:
    (measure, average), champion = headline(task), registry.champions(task.name)[-1]
    shared = {
        "task": task.name,
        "challenger_version": version,
        "measure": f"{measure} {average} F1",
        "scored_at": now(),
    }
    rows = []
    for role, model_version in (("champion", champion), ("challenger", version)):
        scores = {"score": scored[role].f1(average), "recall": scored[role].of().recall} if scored else {}
        decided = {"is_promoted": verdict["is_promoted"] and role == "challenger", "reason": verdict["reason"]}
        rows.append(
            {**shared, "role": role, "model_version": model_version, "held_out_labels": held_out, **scores, **decided}
        )
    Journal(registry.label_store.home, "scores").append(rows)
