"""Trained models, kept in folders named by their fingerprints."""

import hashlib
import json
import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterable, Mapping
from functools import cache, partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

from filelock import FileLock

from radevents.errors import RadeventsError
from radevents.extractors import EXTRACTORS
from radevents.extractors.declaration import FOLDER, Extractor

Options = Mapping[str, Mapping[str, Any]]  # extractor -> setting -> a value, or the path of a data file
Fingerprints = dict[str, str]  # extractor -> fingerprint


def cache_folder() -> Path:
    default = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "radevents"
    return Path(os.environ.get("RADEVENTS_CACHE") or default)


@cache
def code_version(name: str) -> str:
    """A hash of the source that decides an extractor's output, so that no change can go unnoticed."""
    package = FOLDER.parent
    folders = (EXTRACTORS[name].folder, package / "learn", package / "text")
    files = [FOLDER / "batch.py", *(path for folder in folders for path in sorted(folder.glob("*.py")))]
    return _digest([*(path.read_bytes() for path in files), *(str(t.schema) for t in EXTRACTORS[name].tables)])


class ModelStore:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def path(self, name: str, fingerprint: str) -> Path:
        return self.folder / f"{name}-{fingerprint}"

    def card(self, name: str, fingerprint: str) -> dict[str, Any]:
        return json.loads((self.path(name, fingerprint) / "card.json").read_text(encoding="utf-8"))

    def can_run(self, fingerprints: Fingerprints) -> bool:
        """Whether these are models of all extractors, and were made by the code that is installed."""
        return fingerprints.keys() == EXTRACTORS.keys() and all(
            self.path(*model).exists() and self.card(*model)["code_version"] == code_version(model[0])
            for model in fingerprints.items()
        )

    def load(self, name: str, fingerprint: str) -> Any:
        return _load(name, self.path(name, fingerprint), json.dumps(self.card(name, fingerprint)["options"]))

    def prepare(self, options: Options) -> Fingerprints:
        """The models that these settings call for. One that is missing is trained."""
        fingerprints: Fingerprints = {}
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        for name, extractor in EXTRACTORS.items():
            chosen = options.get(name, {})
            data = {path.name: path for path in sorted(extractor.folder.glob("*.toml"))}
            data |= {f"{key}.toml": chosen[key] for key in extractor.replaceable if key in chosen}
            card = {
                "extractor": name,
                "code_version": code_version(name),
                "options": {key: chosen.get(key, allowed[0]) for key, allowed in extractor.options.items()},
                "upstream": {needed: fingerprints[needed] for needed in extractor.needs},
                "data": _digest(path.read_bytes() for path in data.values()),
                "starter_labels": _digest(path.read_bytes() for path in extractor.starter_files()),
            }
            fingerprints[name] = card["fingerprint"] = _digest([json.dumps(card)])
            if not self.path(name, fingerprints[name]).exists():
                print(f"Training the {name} model. This happens once.", file=sys.stderr)
                with FileLock(self.folder / "training.lock"):
                    self._train(extractor, card, data)
        return fingerprints

    def copy_from(self, other: "ModelStore", fingerprints: Fingerprints) -> None:
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        for model in fingerprints.items():
            self._install(self.path(*model), partial(shutil.copytree, other.path(*model)))

    def _train(self, extractor: Extractor, card: dict[str, Any], data: Mapping[str, Path]) -> None:
        from threadpoolctl import threadpool_limits

        def write(draft: Path) -> None:
            draft.mkdir()
            for file_name, source in data.items():
                shutil.copyfile(source, draft / file_name)
            upstream = {name: self.load(name, fingerprint) for name, fingerprint in card["upstream"].items()}
            with threadpool_limits(1):  # sums in a fixed order give the same weights on every run
                counts = extractor.code().train(draft, extractor.starter_files(), upstream)
            whole = {**card, "labels_used": counts, "labelled_by": "model", "radevents": version("radevents")}
            (draft / "card.json").write_text(json.dumps(whole, indent=1), encoding="utf-8")

        self._install(self.path(extractor.name, card["fingerprint"]), write)

    def _install(self, target: Path, write: Callable[[Path], object]) -> None:
        if not target.exists():
            with tempfile.TemporaryDirectory(dir=self.folder) as scratch:
                write(Path(scratch) / "draft")
                (Path(scratch) / "draft").rename(target)


def cached_models(options: Options, fallback: Path | None = None) -> tuple[ModelStore, Fingerprints]:
    """Models that hold nothing of a site's reports are shared by all of a user's homes."""
    try:
        store = ModelStore(cache_folder())
        return store, store.prepare(options)
    except OSError:
        if fallback is None:
            raise RadeventsError(
                f"models cannot be kept in {cache_folder()}: set RADEVENTS_CACHE to a folder"
            ) from None
        store = ModelStore(fallback)
        return store, store.prepare(options)


@cache
def _load(name: str, folder: Path, options: str) -> Any:
    return EXTRACTORS[name].code().Model(folder, json.loads(options))


def _digest(parts: Iterable[bytes | str]) -> str:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(hashlib.sha256(part.encode() if isinstance(part, str) else part).digest())
    return digest.hexdigest()[:12]
