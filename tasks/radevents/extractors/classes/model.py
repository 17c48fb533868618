"""Pick each report's rationale sentences, then classify it."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from radevents.extractors.batch import Batch
from radevents.extractors.classes import EXTRACTOR, REPORT_LABELS
from radevents.extractors.classes.features import Facts, Features
from radevents.extractors.declaration import Task
from radevents.extractors.training_data import EvaluationBatch, TrainingData, as_reports, require_classes
from radevents.learn.classifier import Channel, Classifier
from radevents.learn.ranges import bounds_of
from radevents.tables import REPORT_CONTEXT
from radevents.text.labels import Label
from radevents.text.lexicon import read_toml
from radevents.text.markup import Span, read_markup


@dataclass(frozen=True)
class Recipe:
    """How a task's classifier is built. An experiment may vary each part."""

    features: str = "all"  # baseline, event or all
    top: int = 2500
    scope: str = "report"  # report, predicted, gold (snippets), or both (the report and predicted snippets)
    longest: int = 1


RECIPES: dict[str, dict[str, Any]] = {"cpis": {"top": 250}, "ali": {"top": 250, "longest": 3}}


def train(training: TrainingData) -> int:
    """Train one task's two classifiers. Returns how many reports they saw."""
    task, folder = training.task, training.folder
    recipe = Recipe(**{**RECIPES.get(task.name, {}), **training.tuning})
    labelled = [r for r in read_markup(training.starter) if task.name in r.classes] + as_reports(training.weighted)
    targets = [report.classes[task.name] for report in labelled]
    require_classes(task.name, targets)
    batch = Batch.of_labelled(labelled).through(training.upstream.values())
    features = Features(batch, Facts(read_toml(folder / "lexicon.toml")), np.ones(len(labelled), bool))
    spans = [
        r.entities if r.is_partial else [s for s in r.sentences if task.name in s.label.split("+")] for r in labelled
    ]
    is_gold = _covered(batch, spans) & features.is_finding

    # Only reports that have a snippet teach what one is. With none, the report's own label stands in.
    has_snippet = np.bincount(features.doc_index[is_gold], minlength=len(labelled)) > 0
    which = np.flatnonzero(features.is_finding & has_snippet[features.doc_index])
    if len(set(is_gold[which])) < 2:
        which = np.flatnonzero(features.is_finding)
        is_gold = features.is_finding & (np.array(targets) != task.negative)[features.doc_index]
    answers = np.where(is_gold[which], "rationale", "other").tolist()
    snippets = Classifier.train(_of_sentences(features, which, recipe), answers, top=2500, strength=1)
    snippets.save(folder / f"{task.name}_snippets")
    is_snippet = is_gold if recipe.scope == "gold" else _snippet_odds(features, snippets, recipe) > 0
    Classifier.train(_of_reports(features, is_snippet, recipe), targets, top=recipe.top, strength=0.5).save(
        folder / task.name
    )
    (folder / f"{task.name}_recipe.json").write_text(json.dumps(asdict(recipe)), encoding="utf-8")
    return len(labelled)


class Model:
    """`apply` and `predict` both take their answers from `_classify`."""

    def __init__(self, folder: Path, options: Mapping[str, Any]) -> None:
        self.facts = Facts(read_toml(folder / "lexicon.toml"))
        self.tasks = [*EXTRACTOR.tasks, *(Task(**task) for task in options.get("tasks", []))]
        self.parts = {
            task.name: (
                Recipe(**json.loads((folder / f"{task.name}_recipe.json").read_text(encoding="utf-8"))),
                Classifier.load(folder / f"{task.name}_snippets"),
                Classifier.load(folder / task.name),
            )
            for task in self.tasks
        }

    def apply(self, batch: Batch) -> dict[str, pa.Table]:
        """A row of `report_labels` for each task and each report that it applies to."""
        applies = [_applies(task, batch) for task in self.tasks]
        if not np.any(applies):
            return {"report_labels": REPORT_LABELS.empty}
        features = Features(batch, self.facts, np.any(applies, axis=0))
        reports, labels, probabilities, shown, counts = [], [], [], [], []
        for task, is_wanted in zip(self.tasks, applies, strict=True):
            of_labels, names, is_rationale = self._classify(task, features)
            reports.append(np.flatnonzero(is_wanted))
            labels.append(np.array(names, object)[of_labels.argmax(axis=1)[is_wanted]])
            probabilities.append(of_labels.max(axis=1)[is_wanted].round(4))
            shown.append(np.flatnonzero(is_rationale & is_wanted[features.doc_index]))
            counts.append(np.bincount(features.doc_index[shown[-1]], minlength=len(is_wanted))[is_wanted])
        context = batch.reports.select(["report_key", *REPORT_CONTEXT]).take(np.concatenate(reports))
        columns = {
            **dict(zip(context.column_names, context.columns, strict=True)),
            "task": np.repeat(np.array([task.name for task in self.tasks], object), list(map(len, reports))),
            "label": np.concatenate(labels),
            "probability": np.concatenate(probabilities),
            "rationale": _rationales(batch, np.concatenate(shown), np.concatenate(counts)),
        }
        return {"report_labels": REPORT_LABELS.build(columns)}

    def predict(self, task: Task, items: EvaluationBatch) -> list[Label]:
        """Each item's class, with the sentences of its rationale as marks."""
        batch = items.batch
        features = Features(batch, self.facts, np.ones(len(batch.reports), bool))
        spans: list[list[Span]] = [[] for _ in range(len(batch.reports))]
        for report, label in zip(items.doc_index, items.labels, strict=True):
            spans[report] += [Span(*mark[:3]) for mark in label.marks]
        probabilities, labels, is_rationale = self._classify(task, features, _covered(batch, spans))
        answers = items.with_values(probabilities[items.doc_index], labels)
        for label, marks in zip(
            answers, items.marks_in(batch.sentences.take(is_rationale), ["Rationale"] * is_rationale.sum()), strict=True
        ):
            label.marks = marks
        return answers

    def _classify(
        self, task: Task, features: Features, is_gold: Any = None
    ) -> tuple[np.ndarray, list[str], np.ndarray]:
        """Each report's probabilities, the labels in their order, and which sentences are the rationale."""
        recipe, snippets, classifier = self.parts[task.name]
        odds, doc_index, count = (
            _snippet_odds(features, snippets, recipe),
            features.doc_index,
            len(features.batch.reports),
        )
        is_snippet = is_gold if recipe.scope == "gold" else odds > 0
        probabilities = classifier.probabilities(_of_reports(features, is_snippet, recipe))
        is_negative = np.array(classifier.labels) == task.negative
        if recipe.scope in ("predicted", "gold") and is_negative.any():
            probabilities[np.bincount(doc_index[is_snippet], minlength=count) == 0] = is_negative
        # Every label but the negative one shows at least its likeliest sentence.
        best = np.full(count, -np.inf)
        np.maximum.at(best, doc_index, odds)
        is_shown = ~is_negative[probabilities.argmax(axis=1)][doc_index] & features.is_finding
        return probabilities, classifier.labels, is_shown & (is_snippet | (odds == best[doc_index]))


def _applies(task: Task, batch: Batch) -> np.ndarray:
    applies = batch.reports_where("language", "en") & batch.reports_where("report_type", "radiology")
    for column, wanted in (("modality", task.modalities), ("body_region", task.body_regions)):
        if wanted:
            applies &= batch.reports_where(column, *wanted)
    return applies


def _rationales(batch: Batch, sentences: np.ndarray, counts: np.ndarray) -> pa.Array:
    """For each count, the next so many of the sentences, one on each line."""
    distinct, which = np.unique(sentences, return_inverse=True)
    lines = pc.replace_substring_regex(batch.tokens.column(*batch.sentences.take(distinct)), r"\s{2,}|[^\S ]", " ")
    bounds = bounds_of(counts).astype(np.int32)
    return pc.binary_join(pa.ListArray.from_arrays(bounds, lines.take(which), mask=pa.array(counts == 0)), "\n")


def _covered(batch: Batch, spans: list[list[Span]]) -> np.ndarray:
    """Which sentences the spans touch."""
    (firsts, ends), steps = batch.locate(spans)[0], np.zeros(len(batch.sentences.firsts) + 1, np.int64)
    np.add.at(steps, np.searchsorted(batch.sentences.ends, firsts, "right"), 1)
    np.add.at(steps, np.searchsorted(batch.sentences.firsts, ends), -1)
    return np.cumsum(steps)[:-1] > 0


def _of_sentences(features: Features, which: np.ndarray, recipe: Recipe) -> dict[str, Channel]:
    return features.channels(which, np.arange(len(which) + 1), recipe.features)


def _snippet_odds(features: Features, snippets: Classifier, recipe: Recipe) -> np.ndarray:
    odds = np.full(len(features.doc_index), -np.inf)
    odds[features.is_finding] = np.diff(snippets.scores(features.of_findings(recipe.features)))[:, 0]
    return odds


def _of_reports(features: Features, is_snippet: np.ndarray, recipe: Recipe) -> dict[str, Channel]:
    views = {"report": features.is_finding, "snippets": is_snippet & features.is_finding}
    channels: dict[str, Channel] = {}
    for view in {"report": ["report"], "both": list(views)}.get(recipe.scope, ["snippets"]):
        channels |= {
            f"{view}_{n}": c for n, c in features.of_reports(views[view], recipe.features, recipe.longest).items()
        }
    return channels
