"""Trained models, kept in folders named by their fingerprints.

Starter models hold nothing of any site, and are cached for all of a user's homes. A site's model is a copy of one, with
the site's settings and data files, with the second reader if its base model is at hand, and with each part that the
site has labels for trained again.
"""

import json
import shutil
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict
from functools import cache, lru_cache, partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

from filelock import FileLock

from radevents.cache import cache_folder
from radevents.errors import RadeventsError
from radevents.extractors import EXTRACTORS, TASKS
from radevents.extractors.declaration import FOLDER, Extractor, Task
from radevents.extractors.second_reader import ADAPTER, SECOND_READER
from radevents.extractors.second_reader.base_model import BaseModelFiles
from radevents.extractors.source_version import code_version, data_version, digest
from radevents.text.labels import Label

Options = Mapping[str, Mapping[str, Any]]  # extractor -> setting -> a value, or the path of a data file
Fingerprints = dict[str, str]  # extractor -> fingerprint


@cache
def source_versions() -> dict[str, dict[str, str]]:
    """Hashes of the code and data of each extractor and of the second reader. They take a second, and are cached."""
    folders = [FOLDER, FOLDER.parent / "text", FOLDER.parent / "learn"]
    files = [*sorted(FOLDER.parent.glob("*.py")), *(path for folder in folders for path in _files_in(folder))]
    cached = cache_folder() / f"sources-{digest(path.read_bytes() for path in files)}.json"
    with suppress(OSError, ValueError):
        return json.loads(cached.read_text(encoding="utf-8"))
    shared = [path for path in files if path.suffix != ".py" and FOLDER not in path.parents]
    versions = {}
    for name, extractor in EXTRACTORS.items():
        sources = [path for path in _files_in(extractor.folder) if path not in extractor.starter_files()]
        versions[name] = {
            "code_version": code_version(path for path in sources if path.suffix == ".py"),
            "data": data_version([*shared, *(path for path in sources if path.suffix != ".py")]),
            "starter_labels": data_version(extractor.starter_files()),
        }
    versions[SECOND_READER] = {
        "code_version": code_version([ADAPTER.with_name("training.py")]),
        "adapter": data_version([ADAPTER]),
    }
    with suppress(OSError):
        cached.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        cached.write_text(json.dumps(versions), encoding="utf-8")
    return versions


def _files_in(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("[!.]*.*") if "__pycache__" not in path.parts)


class ModelStore:
    """A folder of trained models: the user's cache, or a home's own."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def path(self, name: str, fingerprint: str) -> Path:
        """The folder of one extractor's model."""
        return self.folder / f"{name}-{fingerprint}"

    def paths(self, fingerprints: Fingerprints) -> dict[str, Path]:
        """The folder of each extractor's model."""
        return {name: self.path(name, fingerprint) for name, fingerprint in fingerprints.items()}

    def card(self, name: str, fingerprint: str) -> dict[str, Any]:
        """What a model was made from."""
        return _read_card(self.path(name, fingerprint))

    def can_run(self, fingerprints: Fingerprints) -> bool:
        """Whether these are models of all extractors, and were made by the code that is installed."""
        return fingerprints.keys() == EXTRACTORS.keys() and all(
            self.path(name, fingerprint).exists()
            and self.card(name, fingerprint)["code_version"] == source_versions()[name]["code_version"]
            for name, fingerprint in fingerprints.items()
        )

    def load(self, name: str, fingerprint: str) -> Any:
        """An extractor's Model, ready to apply."""
        return _load(name, self.path(name, fingerprint), json.dumps(self.card(name, fingerprint)["options"]))

    def load_all(self, fingerprints: Fingerprints) -> dict[str, Any]:
        """Each extractor's Model, by its name."""
        return {name: self.load(name, fingerprint) for name, fingerprint in fingerprints.items()}

    def starter_models(self) -> Fingerprints:
        """The models that the starter labels give. Those that are missing are trained."""
        fingerprints: Fingerprints = {}
        for name, extractor in EXTRACTORS.items():
            data = sorted(extractor.folder.glob("*.toml"))
            card = {
                "extractor": name,
                **source_versions()[name],
                "options": {key: allowed[0] for key, allowed in extractor.options.items()},
                "upstream": {needed: fingerprints[needed] for needed in extractor.needs},
            }
            fingerprints[name] = card["fingerprint"] = digest([json.dumps(card)])
            self._install(name, fingerprints[name], partial(self._train_starter, extractor, card, data))
        return fingerprints

    def site_models(
        self, options: Options, champion_labels: Mapping[Task, Sequence[Label]] | None = None
    ) -> Fingerprints:
        """The models that a site's settings and labels call for. Each is a starter model, or made from one."""
        source = ModelStore(cache_folder())
        try:
            starters = source.starter_models()
        except OSError:
            if self.folder == source.folder:
                raise RadeventsError(
                    f"models cannot be kept in {self.folder}: set RADEVENTS_CACHE to a folder"
                ) from None
            source, starters = self, self.starter_models()
        fingerprints: Fingerprints = {}
        second_reader = self.second_reader(options)
        for name, extractor in EXTRACTORS.items():
            chosen, starter = options.get(name, {}), source.card(name, starters[name])
            data = {f"{key}.toml": chosen[key] for key in extractor.replaceable if key in chosen}
            site_labels = {
                task: labels for task, labels in (champion_labels or {}).items() if task.extractor == name and labels
            }
            card = {
                **starter,
                "options": {key: chosen.get(key, default) for key, default in starter["options"].items()},
                "upstream": {needed: fingerprints[needed] for needed in extractor.needs},
            }
            if second_reader and extractor.second_reader_tasks:
                card[SECOND_READER] = second_reader
            if data:
                card["site_data"] = data_version(data.values())
            if site_labels:
                card["site_labels"] = {
                    t.name: [len(given), digest(label.id for label in given)] for t, given in site_labels.items()
                }
                card["options"]["tasks"] = [asdict(task) for task in site_labels if task not in extractor.tasks]
            if card != starter:
                card["fingerprint"] = digest([json.dumps(card)])
            fingerprints[name] = card["fingerprint"]
            write = partial(self._adapt, source.path(name, starters[name]), card, data, site_labels)
            self._install(name, fingerprints[name], write)
        return fingerprints

    def second_reader(self, options: Options) -> str | None:
        """The version of the second reader that this store's models get, or None if the linear models run alone.

        A store keeps its own copy of the base model, so that a home's answers depend on no one machine's cache.
        """
        chosen, base = options.get(SECOND_READER, {}), BaseModelFiles(self.folder)
        if not chosen.get("enabled", True):
            return None
        if not base.is_at_hand:
            if not (chosen.get("folder") or BaseModelFiles(cache_folder()).is_at_hand):
                return None
            base.copy_from(chosen.get("folder") or cache_folder())
        return digest(source_versions()[SECOND_READER].values())

    def add_second_reader(self, version: str, folder: Path) -> None:
        """Copy its encoder and starter heads into a model's folder. They are built once for each store."""
        from radevents.extractors.second_reader.training import write_second_reader

        self._install(SECOND_READER, version, partial(write_second_reader, BaseModelFiles(self.folder)))
        shutil.copytree(self.path(SECOND_READER, version), folder, dirs_exist_ok=True)

    def _train_starter(self, extractor: Extractor, card: dict[str, Any], data: list[Path], draft: Path) -> None:
        if extractor.tasks:
            print(f"Training the {extractor.name} model. This happens once.", file=sys.stderr)
        draft.mkdir()
        for path in data:
            shutil.copyfile(path, draft / path.name)
        upstream = self.load_all(card["upstream"])
        counts = {
            task.part: train_part(draft, task, [], upstream) for task in extractor.tasks if task.part == task.name
        }
        _adopt(extractor, draft, upstream)
        _write_card(draft, {**card, "starter_labels_used": counts, "radevents": version("radevents")})

    def _adapt(
        self,
        starter: Path,
        card: dict[str, Any],
        data: Mapping[str, Path],
        site_labels: Mapping[Task, Sequence[Label]],
        draft: Path,
    ) -> None:
        shutil.copytree(starter, draft)
        if SECOND_READER in card:
            self.add_second_reader(card[SECOND_READER], draft)
        for name, path in data.items():
            shutil.copyfile(path, draft / name)
        for part, task in {task.part: task for task in site_labels}.items():
            labels = [label for other, given in site_labels.items() if other.part == part for label in given]
            train_part(draft, task, labels, self.load_all(card["upstream"]))
        if (
            not (extractor := EXTRACTORS[card["extractor"]]).tasks
            and card["upstream"] != _read_card(starter)["upstream"]
        ):
            _adopt(extractor, draft, self.load_all(card["upstream"]))
        _write_card(draft, card)

    def _install(self, name: str, fingerprint: str, write: Callable[[Path], object]) -> None:
        target = self.path(name, fingerprint)
        if not target.exists():
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            with FileLock(self.folder / f"{name}.lock"), tempfile.TemporaryDirectory(dir=self.folder) as scratch:
                if not target.exists():
                    write(Path(scratch) / "draft")
                    (Path(scratch) / "draft").rename(target)


def train_part(folder: Path, task: Task, labels: Sequence[Label], upstream: Mapping[str, Any], **tuning: Any) -> int:
    """Train the task's part of the model in a folder. Returns how many examples it saw."""
    from threadpoolctl import threadpool_limits

    from radevents.extractors.second_reader.training import train_head
    from radevents.extractors.training_data import TrainingData

    extractor = EXTRACTORS[task.extractor]
    starter = extractor.starter_files() if tuning.pop("use_starter", True) and task in extractor.tasks else []
    training = TrainingData(folder, task, starter, labels, upstream, tuning)
    with threadpool_limits(1):  # sums in a fixed order give the same weights on every run
        if task.name in extractor.second_reader_tasks or has_own_schema(task):
            train_head(training)
        return extractor.code().train(training)


def has_own_schema(task: Task) -> bool:
    """Whether it is a site's task for trees, which is evaluated and never published."""
    return task.kind == "trees" and task.name not in TASKS


def _adopt(extractor: Extractor, folder: Path, upstream: Mapping[str, Any]) -> None:
    if not extractor.tasks and hasattr(extractor.code(), "adopt"):
        extractor.code().adopt(folder, upstream)


def _read_card(folder: Path) -> dict[str, Any]:
    return json.loads((folder / "card.json").read_text(encoding="utf-8"))


def _write_card(folder: Path, card: Mapping[str, Any]) -> None:
    (folder / "card.json").write_text(json.dumps(card, indent=1), encoding="utf-8")


@lru_cache(maxsize=32)
def _load(name: str, folder: Path, options: str) -> Any:
    return EXTRACTORS[name].code().Model(folder, json.loads(options))
