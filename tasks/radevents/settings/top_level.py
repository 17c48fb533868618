"""The top level of the file, and its tables for tasks, extractors and the workbench."""

import pkgutil
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    ValidationInfo,
    create_model,
    field_validator,
)

from radevents.extractors import EXTRACTORS, TASKS
from radevents.extractors.declaration import Extractor, Task
from radevents.extractors.second_reader import SECOND_READER
from radevents.settings.fields import File, Modality, SettingsTable, TimeZone, one_of
from radevents.settings.outputs import Digest, Postgres
from radevents.settings.sources import Source
from radevents.vocabulary import VOCABULARY

TASK_NAME = re.compile(r"[a-z][a-z0-9_]{0,39}")


class SiteTask(SettingsTable):
    """A classification task of the site's own."""

    labels: list[str] = Field(default=[], validate_default=True)
    modalities: list[Modality] = []
    body_regions: list[Annotated[str, one_of(VOCABULARY["exams"]["body_region"])]] = []

    @field_validator("labels")
    @classmethod
    def _require_two_labels(cls, labels: list[str]) -> list[str]:
        if len(set(labels)) < 2:
            raise ValueError("a task needs two or more labels, the negative one first")
        return labels

    def named(self, name: str) -> Task:
        """The task as the `classes` extractor knows it."""
        scope: dict[str, Any] = {"modalities": tuple(self.modalities), "body_regions": tuple(self.body_regions)}
        return Task(name, "classes", "report", tuple(self.labels), negative=self.labels[0], **scope)


def _folder(name: object, info: ValidationInfo) -> Path:
    if not isinstance(name, str | Path):
        raise ValueError("the name of a folder must be text in quotes")
    return (info.context or Path()) / Path(name).expanduser()


class SecondReader(SettingsTable):
    """Whether the second reader may be used, and where its base model is if it is not to be downloaded."""

    enabled: bool = True
    folder: Annotated[Path, BeforeValidator(_folder)] | None = None


def _new_task_name(name: str) -> str:
    if name in TASKS or not TASK_NAME.fullmatch(name):
        raise ValueError("a task must have a new name, of small letters, digits and underscores")
    return name


class Workbench(SettingsTable):
    """How people reach the workbench."""

    idle_minutes: int = Field(default=60, ge=1)
    double_reading: bool = False
    address: Annotated[str, Field(pattern=r"^https?://[\w.:-]+$")] | None = None
    proxy_header: str | None = None
    proxy_secret_env: str | None = Field(default=None, validate_default=True)

    @field_validator("proxy_secret_env")
    @classmethod
    def _require_a_secret(cls, name: str | None, info: ValidationInfo) -> str | None:
        if info.data.get("proxy_header") and not name:
            raise ValueError("proxy_header needs proxy_secret_env, or any program on this machine could name a user")
        return name


class Settings(SettingsTable):
    """The top level of the file. The template radevents.toml says what each key means."""

    time_zone: TimeZone | None = None
    schedule: str = "0 2 * * *"
    snapshot_schedule: str = "0 6 1 * *"
    notifier: str | None = None
    retry_minutes: int = Field(default=2, ge=0)
    task_timeout_minutes: float = Field(default=360, gt=0)
    shard_reports: int = Field(default=10_000, ge=1)
    backfill_reports: int = Field(default=1_000_000, ge=1)
    look_back_days: int = Field(default=2, ge=0)
    uncollected_modalities: list[Modality] = ["MG"]
    crosswalk: File | None = None
    second_reader: SecondReader = SecondReader()
    tasks: dict[Annotated[str, AfterValidator(_new_task_name)], SiteTask] = {}
    sources: dict[str, Source] = {}
    workbench: Workbench = Workbench()
    postgres: Postgres | None = None
    digest: Digest | None = None

    @field_validator("sources")
    @classmethod
    def _place_sources_at_site(cls, sources: dict[str, Source], info: ValidationInfo) -> dict[str, Source]:
        return {name: source.at_site(info.data.get("time_zone")) for name, source in sources.items()}

    @property
    def extractors(self) -> dict[str, dict[str, Any]]:
        """The keys that the file gives for each extractor, and for the second reader that they share."""
        given = (name for name in (*EXTRACTORS, SECOND_READER) if name in self.model_fields_set)
        return {name: getattr(self, name).model_dump(exclude_unset=True) for name in given}

    @property
    def site_tasks(self) -> dict[str, Task]:
        """The site's own classification tasks."""
        return {name: task.named(name) for name, task in self.tasks.items()}

    @property
    def shared_patient_ids(self) -> dict[str, str]:
        """For each institution that shares its patient ids, the name of the group that it shares them with."""
        return {name: source.patient_ids for name, source in self.sources.items() if source.patient_ids is not None}

    @property
    def dbt_variables(self) -> dict[str, Any]:
        """The settings that dbt's models read with var(). When one changes, the marts are rebuilt."""
        return {"look_back_days": self.look_back_days}

    def notify(self, context: object) -> None:
        """For Airflow to call when a task has failed for good."""
        if self.notifier:
            pkgutil.resolve_name(self.notifier)(context)

    def source(self, institution: str) -> Source:
        """The institution's settings, or the defaults."""
        return self.sources.get(institution) or Source().at_site(self.time_zone)


def _extractor_table(extractor: Extractor) -> type[SettingsTable]:
    def accepted_by(check: Callable[[Path], Any], path: Path) -> Path:
        check(path)
        return path

    keys: dict[str, Any] = {key: Annotated[str, one_of(allowed)] for key, allowed in extractor.options.items()}
    for key, check in extractor.replaceable.items():
        keys[key] = Annotated[File, AfterValidator(partial(accepted_by, check))]
    fields: dict[str, Any] = {key: (kind, None) for key, kind in keys.items()}
    return create_model(extractor.name, __base__=SettingsTable, **fields)


EXTRACTOR_TABLES: dict[str, Any] = {name: (_extractor_table(extractor), None) for name, extractor in EXTRACTORS.items()}
SettingsFile = create_model("SettingsFile", __base__=Settings, **EXTRACTOR_TABLES)
