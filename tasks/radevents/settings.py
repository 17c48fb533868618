"""Read radevents.toml. A key or value that means nothing is refused, so that a slip cannot pass for a default."""

import codecs
import difflib
import pkgutil
import re
import tomllib
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

from radevents.errors import UsageError
from radevents.extractors import EXTRACTORS, TASKS
from radevents.extractors.declaration import Task
from radevents.ingest.vocabulary import CODED, COLUMNS, VOCABULARY, allowed_codes

TASK_NAME = re.compile(r"[a-z][a-z0-9_]{0,39}")


@dataclass(frozen=True)
class Source:
    """How one institution's files are read."""

    columns: dict[str, str] = field(default_factory=dict)
    codes: dict[str, dict[str, str]] = field(default_factory=dict)
    date_order: str | None = None
    time_zone: str | None = None
    encoding: str | None = None
    id_authority: str | None = None
    skip_checks: list[str] = field(default_factory=list)
    site_time_zone: str | None = None


@dataclass(frozen=True)
class Settings:
    time_zone: str | None = None
    schedule: str = "0 2 * * *"
    snapshot_schedule: str = "0 6 1 * *"
    shard_reports: int = 10_000
    backfill_reports: int = 1_000_000
    uncollected_modalities: list[str] = field(default_factory=lambda: ["MG"])
    crosswalk: Path | None = None
    shared_patient_ids: dict[str, str] = field(default_factory=dict)  # institution -> the name of its group
    sources: dict[str, Source] = field(default_factory=dict)
    extractors: dict[str, dict[str, Any]] = field(default_factory=dict)
    tasks: dict[str, Task] = field(default_factory=dict)  # the site's own
    look_back_days: int = 2
    notifier: str | None = None
    retry_minutes: int = 2

    def notify(self, context: object) -> None:
        """For Airflow to call when a task has failed for good."""
        if self.notifier:
            pkgutil.resolve_name(self.notifier)(context)

    def source(self, institution: str) -> Source:
        return self.sources.get(institution) or Source(site_time_zone=self.time_zone)


PLAIN = {
    "time_zone": str,
    "schedule": str,
    "snapshot_schedule": str,
    "notifier": str,
    "retry_minutes": int,
    "shard_reports": int,
    "backfill_reports": int,
    "look_back_days": int,
    "uncollected_modalities": list,
}
SOURCE = {
    "columns": dict,
    "codes": dict,
    "date_order": str,
    "time_zone": str,
    "encoding": str,
    "id_authority": str,
    "patient_ids": str,
    "skip_checks": list,
}


def read_settings(path: Path) -> Settings:
    if not path.is_file():
        return Settings()
    try:
        return _settings(tomllib.loads(path.read_text(encoding="utf-8-sig")), path.parent)
    except ValueError as error:
        raise UsageError(f"{path}: {error}") from None


def _settings(given: dict[str, Any], folder: Path) -> Settings:
    _check_table(
        given,
        {**PLAIN, "crosswalk": str, "tasks": dict, "sources": dict, **dict.fromkeys(EXTRACTORS, dict)},
        "the top level",
    )
    _check_zone(given.get("time_zone"))
    for key in ("shard_reports", "backfill_reports"):
        if given.get(key, 1) < 1:
            raise ValueError(f"{key} must be 1 or more")
    for key in ("look_back_days", "retry_minutes"):
        if given.get(key, 0) < 0:
            raise ValueError(f"{key} must be 0 or more")
    for modality in given.get("uncollected_modalities", []):
        _check_choice(modality, allowed_codes("modality"), "uncollected_modalities")
    sources = given.get("sources", {})
    _check_table(sources, dict.fromkeys(sources, dict), "[sources]")
    return Settings(
        **{key: given[key] for key in PLAIN if key in given},
        crosswalk=_file(folder, given["crosswalk"]) if "crosswalk" in given else None,
        sources={
            name: _source(source, f"[sources.{name}]", given.get("time_zone")) for name, source in sources.items()
        },
        shared_patient_ids={name: source["patient_ids"] for name, source in sources.items() if "patient_ids" in source},
        tasks={name: _task(name, task) for name, task in given.get("tasks", {}).items()},
        extractors={name: _options(name, given[name], folder) for name in EXTRACTORS if name in given},
    )


def _source(given: dict[str, Any], where: str, site_time_zone: str | None) -> Source:
    _check_table(given, SOURCE, where)
    _check_table(given.get("columns", {}), dict.fromkeys(COLUMNS, str), f"{where} columns")
    _check_table(given.get("codes", {}), dict.fromkeys(CODED, dict), f"{where} codes")
    for column, codes in given.get("codes", {}).items():
        for code in codes.values():
            _check_choice(code, allowed_codes(column), f"{where} codes.{column}")
    _check_choice(given.get("date_order", "ymd"), ("dmy", "mdy", "ymd"), f"{where} date_order")
    _check_zone(given.get("time_zone"))
    try:
        codecs.lookup(given.get("encoding", "utf-8"))
    except LookupError as error:
        raise ValueError(f"{where}: {error}") from None
    return Source(**{key: given[key] for key in given if key != "patient_ids"}, site_time_zone=site_time_zone)


def _task(name: str, given: Any) -> Task:
    where = f"[tasks.{name}]"
    if name in TASKS or not TASK_NAME.fullmatch(name) or not isinstance(given, dict):
        raise ValueError(f"{where} must be a table with a new name, of small letters, digits and underscores")
    _check_table(given, dict.fromkeys(("labels", "modalities", "body_regions"), list), where)
    labels = given.get("labels", [])
    if not all(isinstance(label, str) for label in labels) or len(set(labels)) < 2:
        raise ValueError(f"{where} needs two or more labels, the negative one first")
    for key, allowed in (
        ("modalities", allowed_codes("modality")),
        ("body_regions", VOCABULARY["exams"]["body_region"]),
    ):
        for value in given.get(key, []):
            _check_choice(value, allowed, f"{where} {key}")
    wanted = tuple(given.get("modalities", ())), tuple(given.get("body_regions", ()))
    return Task(
        name, "classes", "report", tuple(labels), negative=labels[0], modalities=wanted[0], body_regions=wanted[1]
    )


def _options(name: str, given: dict[str, Any], folder: Path) -> dict[str, Any]:
    extractor = EXTRACTORS[name]
    _check_table(given, dict.fromkeys([*extractor.options, *extractor.replaceable], str), f"[{name}]")
    options = dict(given)
    for key, value in given.items():
        if key in extractor.options:
            _check_choice(value, extractor.options[key], f"[{name}] {key}")
        else:
            options[key] = _file(folder, value)
            extractor.replaceable[key](options[key])
    return options


def _file(folder: Path, name: str) -> Path:
    if not (folder / name).is_file():
        raise ValueError(f"there is no file {folder / name}")
    return folder / name


def _check_table(given: Mapping[str, Any], types: Mapping[str, type], where: str) -> None:
    words = {str: "text in quotes", int: "a whole number", list: "a list", dict: "a table"}
    for key, value in given.items():
        _check_choice(key, types, where)
        if type(value) is not types[key]:
            raise ValueError(f"{key} in {where} must be {words[types[key]]}")


def _check_choice(value: object, allowed: Collection[str], where: str) -> None:
    if not isinstance(value, str) or value not in allowed:
        near = difflib.get_close_matches(str(value), list(allowed), 1)
        advice = f"Did you mean '{near[0]}'?" if near else f"Choose from: {', '.join(allowed) or 'nothing'}."
        raise ValueError(f"'{value}' means nothing in {where}. {advice}")


def _check_zone(name: str | None) -> None:
    try:
        ZoneInfo(name or "UTC")
    except (KeyError, ValueError, OSError):
        raise ValueError(f"'{name}' is no time zone. Use a name such as Europe/Stockholm.") from None
