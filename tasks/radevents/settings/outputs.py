"""The tables [postgres] and [digest]: what leaves the home after a run."""

import re
from typing import Annotated, Self

from pydantic import (
    AfterValidator,
    Field,
    model_validator,
)

from radevents.settings.fields import File, SettingsTable, Variable, one_of


def _address(address: str) -> str:
    if not re.fullmatch(r"[^\s@<>,;]+@[\w.-]+", address):
        raise ValueError("write each address by itself, as name@example.org")
    return address


Address = Annotated[str, AfterValidator(_address)]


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
