"""Which version of each task's model is the champion. A version is the list of site labels that it learns from, so it
can be built again under any later code. Version 0 is the starter model."""

from radevents.errors import UsageError
from radevents.extractors.declaration import Task
from radevents.labels.store import LabelStore
from radevents.lake.journal import Journal, Record, now
from radevents.text.labels import Label


class Registry:
    """The journal of each task's trainings, promotions and rollbacks."""

    def __init__(self, label_store: LabelStore) -> None:
        self.label_store, self.journal = label_store, Journal(label_store.home, "models")

    def versions(self, task: str) -> list[Record]:
        """From version 1."""
        return [record for record in self.journal.read() if record["task"] == task and record["action"] == "trained"]

    def champions(self, task: str) -> list[int]:
        """Those promoted and not rolled back, the current one last."""
        line = [0]
        for record in self.journal.read():
            if record["task"] == task and record["action"] != "trained":
                line = [*line, record["version"]] if record["action"] == "promoted" else line[:-1] or [0]
        return line

    def labels(self, task: str, version: int) -> list[Label]:
        """As they were given, so that the model stays the same. Less any that were erased or withdrawn since."""
        by_id = {label.id: label for label in self.label_store.history.get(task, [])}
        ids = self.versions(task)[version - 1]["label_ids"] if version else []
        labels = self.label_store.not_withdrawn([by_id[label_id] for label_id in ids if label_id in by_id])
        return [label for label in labels if label.value in (None, *self.label_store.tasks[task].classes)]

    def champion_labels(self) -> dict[Task, list[Label]]:
        """What the champions learn from."""
        tasks = [task for name, task in self.label_store.learned_tasks.items() if self.label_store.history.get(name)]
        return {task: self.labels(task.name, self.champions(task.name)[-1]) for task in tasks}

    def record(self, task: str, action: str, **details: object) -> None:
        """Add an action to the journal."""
        self.journal.append([{"task": task, "action": action, "at": now(), **details}])

    def promote(self, task: str, version: int) -> None:
        """Make a trained version the champion, from the next run."""
        if not self.label_store.task(task).classes:
            raise UsageError(f"{task} is in a schema of its own, which can be evaluated but not published")
        versions = self.versions(task)
        if not 0 <= version <= len(versions) or (version and not versions[version - 1]["is_trained"]):
            raise UsageError(f"{task} has no trained version {version}: see `radevents models`")
        self.record(task, "promoted", version=version)

    def roll_back(self, task: str) -> int:
        """Undo the last promotion, and return the version that is the champion again."""
        if len(line := self.champions(self.label_store.task(task).name)) == 1:
            raise UsageError(f"{task} has had no promotion to roll back")
        self.record(task, "rolled_back")
        return line[-2]
