"""Train a task's model on some labels, and try it on others. Nothing here changes the models in use."""

import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from radevents.errors import UsageError
from radevents.extractors import EXTRACTORS, TASKS
from radevents.extractors.declaration import Task
from radevents.extractors.store import ModelStore, has_own_schema, train_part
from radevents.extractors.training_data import EvaluationBatch
from radevents.labels.store import LabelStore, without_repeats
from radevents.settings import read_settings
from radevents.text.labels import Label
from radevents.training.registry import Registry


@dataclass
class Outcome:
    """Gold labels, and a model's predictions for the same items in the same order."""

    gold: list[Label] = field(default_factory=list)
    predicted: list[Label] = field(default_factory=list)
    predicted_on_gold: list[Label] = field(default_factory=list)  # links over the gold entities
    repeats: int = 0


class Trials:
    """Trains and tries models of one task, on top of the upstream models in use."""

    def __init__(self, label_store: LabelStore, task: Task) -> None:
        if task.name in label_store.tasks.keys() - label_store.learned_tasks.keys():
            raise UsageError(
                f"{task.name} is read by rules, not by a model: `radevents evaluate {task.name}` scores it"
            )
        self.label_store, self.task, self.extractor = label_store, task, EXTRACTORS[task.extractor]
        self.store, self.champion_labels = ModelStore(label_store.home.models), Registry(label_store).champion_labels()
        self.settings = read_settings(label_store.home.settings).extractors
        self.fingerprints = self.store.site_models(self.settings, self.champion_labels)
        self.upstream = self.store.load_all({name: self.fingerprints[name] for name in self.extractor.needs})
        self.options = self.store.card(task.extractor, self.fingerprints[task.extractor])["options"]

    @property
    def has_champion(self) -> bool:
        """False for a site's own task until a model of it has been promoted."""
        return self.task.name in TASKS or bool(self.champion_labels.get(self.task))

    def champion(self, **options: str) -> Any:
        """The model in use, with any of its options changed."""
        return self._load(self.store.path(self.task.extractor, self.fingerprints[self.task.extractor]), options)

    def _load(self, folder: Path, options: Mapping[str, Any]) -> Any:
        return self.extractor.code().Model(folder, {**self.options, **options})

    @contextmanager
    def trained(self, labels: Sequence[Label], **tuning: Any) -> Iterator[Any]:
        """A model that has learned the task from these labels. Its files last as long as the context."""
        task = self.task
        sharing = [
            label
            for other, other_labels in self.champion_labels.items()
            if other.part == task.part and other != task
            for label in other_labels
        ]
        with tempfile.TemporaryDirectory(dir=self.store.folder) as scratch:
            folder = shutil.copytree(
                self.store.path(task.extractor, self.fingerprints[task.extractor]), Path(scratch) / "m"
            )
            if has_own_schema(task) and (second_reader := self.store.second_reader(self.settings)):
                self.store.add_second_reader(second_reader, folder)
            train_part(folder, task, [*labels, *sharing], self.upstream, **tuning)
            yield self._load(folder, {"tasks": [] if task.name in TASKS else [asdict(task)]})

    def items(self, labels: Sequence[Label]) -> EvaluationBatch:
        """The labelled items as a model takes them, with the upstream extractors run over them."""
        return EvaluationBatch(labels, self.upstream.values())

    def cross_validate(self, labels: Sequence[Label], keep_repeats: bool = False, **tuning: Any) -> Outcome:
        """Over the folds that dbt built, so that no patient is on both sides."""
        outcome, folds = Outcome(), sorted({label.fold for label in labels})
        if len(folds) < 2:
            raise UsageError(
                f"{self.task.name} needs labels in at least two folds: add some with `radevents labels import`"
            )
        for fold in folds:
            training, whole = (
                [label for label in labels if label.fold != fold],
                [label for label in labels if label.fold == fold],
            )
            apart = self.label_store.of_other_patients(whole, training)
            test = apart if keep_repeats else without_repeats(apart, training)
            outcome.repeats += len(whole) - len(test)
            if test:
                with self.trained(training, **tuning) as model:
                    self.add(outcome, model, test)
        if not outcome.gold:
            raise UsageError("every labelled text or patient also stands in another fold, so none is left to test on")
        return outcome

    def add(self, outcome: Outcome, model: Any, test: Sequence[Label]) -> Outcome:
        """Add a model's predictions for the test items to the outcome."""
        items = self.items(test)
        outcome.gold += test
        outcome.predicted += model.predict(self.task, items)
        if self.task.kind in ("trees", "links"):
            outcome.predicted_on_gold += model.predict(self.task, items, on_gold=True)
        return outcome
