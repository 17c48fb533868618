"""Read radevents.toml. A key or value that means nothing is refused, so that a slip cannot pass for a default.

Each key is declared once, as a field of a pydantic model. To add one, add the field, and show it in the template
radevents.toml beside this file. An extractor declares its own keys, in its `options` and `replaceable`.
"""

import codecs
import difflib
import pkgutil
import re
import tomllib
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Self
from zoneinfo import ZoneInfo

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    create_model,
    field_validator,
    model_validator,
)

from radevents.errors import UsageError
from radevents.extractors import EXTRACTORS, TASKS
from radevents.extractors.declaration import Extractor, Task
from radevents.extractors.second_reader import SECOND_READER
from radevents.tables import REPORTS
from radevents.vocabulary import CODED, COLUMNS, VOCABULARY, allowed_codes, column_name

TASK_NAME = re.compile(r"[a-z][a-z0-9_]{0,39}")
FOLDER_KINDS = {"s3": "s3", "az": "azure", "abfs": "azure", "gs": "gcs", "gcs": "gcs", "sftp": "sftp"}
SECRET_OPTION = re.compile(r"secret|passw|passphrase|token|connection_string|credential|(^|_)key(_id)?$", re.I)
# What a value must be, by the type of pydantic's error.
EXPECTED = {
    "string_type": "text in quotes",
    "int_type": "a whole number",
    "float_type": "a number",
    "bool_type": "true or false",
    "list_type": "a list",
    "dict_type": "a table",
    "model_type": "a table",
    "greater_than_equal": "{ge} or more",
    "greater_than": "more than {gt}",
    "less_than_equal": "{le} or less",
    "missing": "given",
}


class UnknownChoice(ValueError):
    """A key or value is none of those allowed."""

    def __init__(self, value: object, allowed: Collection[str]) -> None:
        near = difflib.get_close_matches(str(value), list(allowed), 1)
        self.value = value
        self.advice = f"Did you mean '{near[0]}'?" if near else f"Choose from: {', '.join(allowed) or 'nothing'}."


def _choose(value: object, allowed: Collection[str]) -> str:
    if not isinstance(value, str) or value not in allowed:
        raise UnknownChoice(value, allowed)
    return value


def one_of(allowed: Collection[str]) -> BeforeValidator:
    """For a field that takes one of these words. Any other is refused with the nearest as a hint."""
    return BeforeValidator(partial(_choose, allowed=allowed))


def _time_zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValueError(f"'{name}' is no time zone. Use a name such as Europe/Stockholm.") from None
    return name


def _encoding(name: str) -> str:
    try:
        codecs.lookup(name)
    except LookupError as error:
        raise ValueError(str(error)) from None
    return name


def _kept_column(name: str) -> str:
    if column_name(name) in ("", "revision", *REPORTS.columns, *COLUMNS):
        raise ValueError(f"'{name}' cannot be kept, since an extract or `reports` has a column of that name already")
    return name


def _file(name: object, info: ValidationInfo) -> Path:
    if not isinstance(name, str | Path):
        raise ValueError("the name of a file must be text in quotes")
    path = (info.context or Path()) / name  # the context is the folder of the settings
    if not path.is_file():
        raise ValueError(f"there is no file {path}")
    return path


def _folder(name: object, info: ValidationInfo) -> Path:
    if not isinstance(name, str | Path):
        raise ValueError("the name of a folder must be text in quotes")
    return (info.context or Path()) / Path(name).expanduser()


def _variable(name: str) -> str:
    if not name.isidentifier():  # the message must not repeat what may be a password
        raise ValueError("this must be the name of an environment variable, such as RIS_URL, and not its value")
    return name


def _remote_folder(url: str) -> str:
    scheme, _, place = url.partition("://")
    if scheme not in FOLDER_KINDS or not place.partition("/")[0]:
        raise ValueError("write it as s3://bucket/path, az://container/path, gs://bucket/path or sftp://user@host/path")
    if re.match(r".*:.*@" if scheme == "sftp" else r"[^/]*[:@]|.*\?.*=", place):
        raise ValueError("it must hold no password or token: name their variables under options_env")
    return url


def _without_secrets(options: dict[str, Any]) -> dict[str, Any]:
    for name, value in options.items():
        if isinstance(value, dict):
            _without_secrets(value)
        elif (SECRET_OPTION.search(name) and value != "anon") or re.search(r"://[^/]*:[^/]*@", str(value)):
            raise ValueError(f"'{name}' is a credential: put it in a variable, and name that under options_env")
    return options


def _address(address: str) -> str:
    if not re.fullmatch(r"[^\s@<>,;]+@[\w.-]+", address):
        raise ValueError("write each address by itself, as name@example.org")
    return address


Address = Annotated[str, AfterValidator(_address)]
Variable = Annotated[str, AfterValidator(_variable)]
TimeZone = Annotated[str, AfterValidator(_time_zone)]
File = Annotated[Path, BeforeValidator(_file)]
Modality = Annotated[str, one_of(allowed_codes("modality"))]


class SettingsTable(BaseModel):
    """A table of the file. Its keys are its fields, less those marked `exclude`, which the program fills in."""

    model_config = ConfigDict(frozen=True, strict=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, given: Any) -> Any:
        for key in given if isinstance(given, dict) else ():
            _choose(key, [name for name, field in cls.model_fields.items() if not field.exclude])
        return given


class Source(SettingsTable):
    """How one institution's reports are read, and where they are pulled from if they do not come to the inbox.

    The inbox is read again when a source's repr changes, so a key with no bearing on reading a file has `repr=False`.
    """

    columns: dict[Annotated[str, one_of(COLUMNS)], str] = {}
    codes: dict[Annotated[str, one_of(CODED)], dict[str, str]] = {}
    date_order: Annotated[str, one_of(("dmy", "mdy", "ymd"))] | None = None
    time_zone: TimeZone | None = None
    encoding: Annotated[str, AfterValidator(_encoding)] | None = None
    id_authority: str | None = None
    text_columns: list[str] = []
    keep_columns: list[Annotated[str, AfterValidator(_kept_column)]] = []
    read_test_messages: bool = False
    skip_checks: list[str] = []
    patient_ids: str | None = Field(default=None, repr=False)
    site_time_zone: str | None = Field(default=None, exclude=True)
    query: str | None = Field(default=None, repr=False)
    database_env: Variable | None = Field(default=None, repr=False)
    connection_id: str | None = Field(default=None, repr=False)
    changed_column: str | None = Field(default=None, repr=False)
    look_back_hours: int = Field(default=24, ge=0, le=100_000, repr=False)
    folder: Annotated[str, AfterValidator(_remote_folder)] | None = Field(default=None, repr=False)
    options: Annotated[dict[str, Any], AfterValidator(_without_secrets)] = Field(default={}, repr=False)
    options_env: dict[str, Variable] = Field(default={}, repr=False)
    machine_identity: bool = Field(default=False, repr=False)
    timeout_seconds: int = Field(default=600, ge=1, le=86_400, repr=False)

    @model_validator(mode="after")
    def _require_a_whole_connection(self) -> Self:
        for_query = (self.query, self.changed_column, self.database_env or self.connection_id)
        if any(for_query) and not all(for_query):
            raise ValueError("a database needs query, changed_column, and database_env or connection_id")
        if self.query and self.folder:
            raise ValueError("a source has a query or a folder, and not both")
        if (self.options or self.options_env or self.machine_identity) and not self.folder:
            raise ValueError("options, options_env and machine_identity are for a folder, and there is none")
        return self

    @property
    def pulls_from(self) -> str | None:
        """What the nightly job pulls from: "query", "folder", or nothing."""
        return "query" if self.query else "folder" if self.folder else None

    @field_validator("codes")
    @classmethod
    def _refuse_unknown_codes(cls, codes: dict[str, dict[str, str]]) -> dict[str, dict[str, str]]:
        for column, spellings in codes.items():
            for code in spellings.values():
                _choose(code, allowed_codes(column))
        return codes

    def __repr_args__(self) -> Iterable[tuple[str | None, Any]]:
        """Keys that release 0.1.0 lacked count only once they are set, so that an upgrade reads no file again."""
        newer = {"text_columns", "keep_columns", "read_test_messages"} - self.model_fields_set
        return [(key, value) for key, value in super().__repr_args__() if key not in newer]

    def at_site(self, time_zone: str | None) -> "Source":
        """The same source, knowing the zone that its times are converted to."""
        return self.model_copy(update={"site_time_zone": time_zone})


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


class Postgres(SettingsTable):
    """Which published tables are copied to Postgres, and where."""

    tables: list[str]
    database_env: Variable | None = None
    connection_id: str | None = None
    schema_name: str = "radevents"
    report_text: bool = False
    also_columns: list[str] = []
    timeout_seconds: int = Field(default=3600, ge=1, le=86_400)

    @model_validator(mode="after")
    def _require_a_database(self) -> Self:
        if not (self.database_env or self.connection_id):
            raise ValueError("it needs database_env or connection_id")
        return self


class Digest(SettingsTable):
    """To whom the morning digest goes, and by which way."""

    to: list[Address] = []
    sender: Address | None = None
    smtp_host: str | None = None
    smtp_port: int | None = Field(default=None, ge=1, le=65_535)
    smtp_user: str | None = None
    smtp_password_env: Variable | None = None
    smtp_security: Annotated[str, one_of(("starttls", "tls", "none"))] | None = None
    smtp_ca_file: File | None = None
    notifier: str | None = None
    link: Annotated[str, Field(pattern=r"^https?://\S+$")] | None = None
    timeout_seconds: int = Field(default=60, ge=1, le=86_400)

    @model_validator(mode="after")
    def _require_one_way(self) -> Self:
        for_mail = (self.smtp_host, self.sender, self.to)
        if any(for_mail) if self.notifier else not all(for_mail):
            raise ValueError("it needs either smtp_host, sender and to, or notifier")
        if bool(self.smtp_user) != bool(self.smtp_password_env):
            raise ValueError("smtp_user and smtp_password_env go together")
        if self.smtp_user and self.smtp_security == "none":
            raise ValueError('a password is only sent encrypted: set smtp_security to "starttls" or "tls"')
        return self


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


def read_settings(path: Path) -> Settings:
    """The settings in a file, or the defaults if there is none. The first mistake raises a UsageError."""
    if not path.is_file():
        return Settings()
    try:
        return SettingsFile.model_validate(tomllib.loads(path.read_text(encoding="utf-8-sig")), context=path.parent)
    except ValidationError as errors:
        raise UsageError(f"{path}: {_explain(errors.errors()[0])}") from None
    except ValueError as error:
        raise UsageError(f"{path}: {error}") from None


def read_digest_settings(path: Path) -> Digest | None:
    """The table [digest] even if another key is wrong, so that the digest can tell of the night that failed for it."""
    try:
        return read_settings(path).digest
    except UsageError:
        with suppress(ValueError, KeyError):
            table = tomllib.loads(path.read_text(encoding="utf-8-sig"))["digest"]
            return Digest.model_validate(table, context=path.parent)
        raise


def _explain(error: Any) -> str:
    keys = [key for key in error["loc"] if isinstance(key, str)]
    context = error.get("ctx", {})
    if isinstance(cause := context.get("error"), UnknownChoice):
        table = keys[:-2] if keys[-1:] == ["[key]"] else keys
        return f"'{cause.value}' means nothing in {_place(table)}. {cause.advice}"
    if error["type"] in EXPECTED:
        return f"{keys[-1]} in {_place(keys[:-1])} must be {EXPECTED[error['type']].format(**context)}"
    return f"{_place([key for key in keys if key != '[key]'])}: {cause or error['msg']}"


def _place(keys: Sequence[str]) -> str:
    """Where a key stands, as the file writes it: "[sources.north] codes.status"."""
    if not keys:
        return "the top level"
    tables = (*EXTRACTORS, SECOND_READER, "postgres", "digest")
    depth = 2 if keys[0] in ("sources", "tasks") else int(len(keys) > 1 or keys[0] in tables)
    table, key = ".".join(keys[:depth]), ".".join(keys[depth:])
    return f"[{table}] {key}".strip() if table else key
