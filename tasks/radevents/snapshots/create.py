"""Make a snapshot. It is built in the home's private half, and moved into place only when it is whole and checked."""

import json
import re
import shutil
import tempfile
from collections.abc import Sequence
from datetime import date
from importlib.metadata import version
from pathlib import Path

from radevents.bundled import DBT
from radevents.errors import UsageError
from radevents.extractors import EXTRACTORS
from radevents.extractors.source_version import digest
from radevents.extractors.store import Fingerprints, ModelStore
from radevents.labels.store import LabelStore
from radevents.lake.database import open_database
from radevents.lake.home import Home
from radevents.lake.journal import now
from radevents.lake.manifest import Manifest, read_manifest
from radevents.lake.views import warehouse_views
from radevents.pipeline.dbt import open_build
from radevents.pipeline.nightly import Progress
from radevents.settings import read_settings
from radevents.snapshots.card import write_card
from radevents.snapshots.cohort import Cohort, define_cohort, radiologists, staff_names, written_date_orders
from radevents.snapshots.corpus import Work, write_corpus
from radevents.snapshots.deidentify import Rules
from radevents.snapshots.labels import LABELS, label_settings, marked_identifiers, write_labels
from radevents.snapshots.manifest import FORMAT_VERSION, NAME, SnapshotManifest, describe_file, seal
from radevents.snapshots.marts import carry_over, compute_marts
from radevents.snapshots.pseudonyms import Key
from radevents.snapshots.staff import Staff
from radevents.training.registry import Registry

SNAPSHOT_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,79}")
MEMORY = "set memory_limit = '400MB'; set threads = 2"  # the rest of 2 GB is the workers'


def create_snapshot(
    home: Home,
    name: str,
    cohort: Cohort,
    *,
    is_identified: bool = False,
    also: Sequence[str] = (),
    kept_columns: Sequence[str] = (),
    workers: int = 2,
    progress: Progress = lambda *_: None,
) -> SnapshotManifest:
    """Write the cohort's snapshot under the home's snapshots, and return its manifest."""
    target = _new_folder(home, name)
    source, label_store, store = read_manifest(home), LabelStore(home), ModelStore(home.models)
    key = None if is_identified else Key(home.secret())
    orders = {
        institution: s.date_order for institution, s in read_settings(home.settings).sources.items() if s.date_order
    }
    today = date.fromisoformat(source.as_of) if source.as_of else date.today()
    with tempfile.TemporaryDirectory(prefix="snapshot-", dir=home.runs) as scratch:
        draft = Path(scratch) / "draft"
        draft.mkdir(mode=0o700)
        with open_database(Path(scratch)) as connection:
            connection.execute(MEMORY)
            if not (total := define_cohort(connection, home, source, cohort)):
                raise UsageError("the cohort has no reports: widen it, or load some with `radevents run`")
            orders = written_date_orders(connection) | orders
            annotators = (label.annotator for labels in label_store.history.values() for label in labels)
            staff = Staff([*staff_names(connection), *annotators], radiologists(connection))
            marked = marked_identifiers(label_store)
            rules = Rules(key, today, also, orders, marked, kept_columns, staff) if key else None
            models = _models(label_store, source)
            detector = store.load("phi", models["phi"])
            progress("Writing reports", 0, total)
            write_corpus(
                connection, draft, Work(store, models, rules), workers, lambda n: progress("Writing reports", n, total)
            )
            progress("Writing labels and statistics", 0, 1)
            write_labels(connection, draft, label_store, cohort.is_whole, rules, detector)
            carry_over(connection, draft, key)
        with open_build(Path(scratch)) as connection:  # one that cannot see the home
            connection.execute(MEMORY)
            compute_marts(connection, Path(scratch), draft, source.view_settings, store.paths(models))
        code = [*sorted(Path(__file__).parent.glob("*.py")), *sorted(DBT.glob("m*/**/*.sql"))]
        manifest = {
            "format_version": FORMAT_VERSION,
            "name": name,
            "created_at": now(),
            "is_deidentified": not is_identified,
            "also_removed": sorted(set(also)),
            "kept_columns": sorted(set(kept_columns)),
            "key_id": key and key.pseudonym("key", ""),
            "cohort": cohort.describe(key, detector.words.ordinary),
            "warehouse_version": source.version,
            "radevents": version("radevents"),
            "code_version": digest(path.read_bytes() for path in code),
            "models": {
                extractor: _model_entry(store, extractor, fingerprint) for extractor, fingerprint in models.items()
            },
            "tasks": label_settings(home),
        }
        write_card(
            draft, manifest, {table: t for table, (t, _) in warehouse_views(home, source).items()} | {"labels": LABELS}
        )
        manifest["files"] = {path.name: describe_file(path) for path in sorted(draft.iterdir())}
        manifest["sha256"] = seal(manifest)
        (draft / NAME).write_text(json.dumps(manifest, indent=1) + "\n", encoding="utf-8")
        for path in draft.iterdir():
            path.chmod(0o444)
        _move(draft, target)
    progress("Writing labels and statistics", 1, 1)
    return manifest


def _new_folder(home: Home, name: str) -> Path:
    home.require()
    if not SNAPSHOT_NAME.fullmatch(name):
        raise UsageError("a snapshot's name is letters, digits, dots, hyphens and underscores, at most 80")
    if (home.snapshots / name).exists():
        raise UsageError(f"the snapshot {name} exists already, and never changes: choose another name")
    if any(home.requests.glob("[!.]*")):
        raise UsageError("a patient is waiting to be erased: finish that with `radevents run` first")
    return home.snapshots / name


def _move(draft: Path, target: Path) -> None:
    """By way of a hidden folder, since the snapshots may lie on another disk."""
    target.parent.mkdir(mode=0o700, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".draft-", dir=target.parent) as near:
        Path(shutil.move(draft, near)).rename(target)


def _models(label_store: LabelStore, source: Manifest) -> Fingerprints:
    """Those that made the warehouse, if this code can run them, and the newest detector."""
    store = ModelStore(label_store.home.models)
    wanted = store.site_models(
        read_settings(label_store.home.settings).extractors, Registry(label_store).champion_labels()
    )
    return {**source.models, "phi": wanted["phi"]} if store.can_run(source.models) else wanted


def _model_entry(store: ModelStore, name: str, fingerprint: str) -> dict[str, object]:
    card = store.card(name, fingerprint)
    options = {option: card["options"][option] for option in EXTRACTORS[name].options}
    return {"fingerprint": fingerprint, "code_version": card["code_version"], "options": options}
