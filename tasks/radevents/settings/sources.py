"""The tables [sources.NAME]: how an institution's reports are read, and where they are pulled from."""

import codecs
import re
from collections.abc import Iterable
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    Field,
    field_validator,
    model_validator,
)

from radevents.settings.fields import SettingsTable, TimeZone, Variable, choose, one_of
from radevents.tables import REPORTS
from radevents.vocabulary import CODED, COLUMNS, allowed_codes, column_name

FOLDER_KINDS = {"s3": "s3", "az": "azure", "abfs": "azure", "gs": "gcs", "gcs": "gcs", "sftp": "sftp"}
SECRET_OPTION = re.compile(r"secret|passw|passphrase|token|connection_string|credential|(^|_)key(_id)?$", re.I)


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
                choose(code, allowed_codes(column))
        return codes

    def __repr_args__(self) -> Iterable[tuple[str | None, Any]]:
        """Keys that release 0.1.0 lacked count only once they are set, so that an upgrade reads no file again."""
        newer = {"text_columns", "keep_columns", "read_test_messages"} - self.model_fields_set
        return [(key, value) for key, value in super().__repr_args__() if key not in newer]

    def at_site(self, time_zone: str | None) -> "Source":
        """The same source, knowing the zone that its times are converted to."""
        return self.model_copy(update={"site_time_zone": time_zone})
