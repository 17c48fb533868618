"""Named accounts, with their roles and hashed passwords. They lie in the home's private half."""

import hashlib
import json
import os
import re
import secrets
from collections.abc import Sequence
from dataclasses import asdict, dataclass

from filelock import FileLock

from radevents.errors import UsageError
from radevents.lake.home import Home, replacing

READ, COORDINATE, REVIEW, ADJUDICATE = ROLES = ("read", "coordinate", "review", "adjudicate")
IMPLIED = {ADJUDICATE: REVIEW}
NAME = re.compile(r"\w[\w .@'\\-]{0,79}")
SHORTEST_PASSWORD, LONGEST_PASSWORD = 10, 200
SCRYPT = {"n": 2**15, "r": 8, "p": 3, "maxmem": 2**26}  # one of the settings that OWASP lists


@dataclass(frozen=True)
class Account:
    """One person. With no password, only the sign-in proxy lets them in."""

    name: str
    roles: list[str]
    salt: str = ""
    password_hash: str = ""

    @property
    def rights(self) -> frozenset[str]:
        """Their roles, and those that these imply."""
        return frozenset([READ, *self.roles, *(IMPLIED.get(role, READ) for role in self.roles)])

    def has_password(self, password: str) -> bool:
        """Takes as long for an account with none, so that the time tells nothing."""
        return secrets.compare_digest(_hashed(password[:LONGEST_PASSWORD], self.salt), self.password_hash)


class Accounts:
    """A home's accounts. Each call reads the file, so a change holds at once for a running workbench."""

    def __init__(self, home: Home) -> None:
        self.path = home.private / "accounts.json"

    @property
    def are_in_use(self) -> bool:
        """True from the first account on, also when all have been removed since."""
        return os.path.exists(self.path)  # noqa: PTH110 (Path.exists raises when the private half is closed to us)

    def all(self) -> dict[str, Account]:
        """By their names, in any letter case."""
        stored = json.loads(self.path.read_text(encoding="utf-8")) if self.are_in_use else []
        return {account["name"].casefold(): Account(**account) for account in stored}

    def get(self, name: str) -> Account | None:
        """The account of that name, if there is one."""
        return self.all().get(name.strip().casefold())

    def put(self, name: str, roles: Sequence[str], password: str | None) -> None:
        """Add an account, or replace the one of that name."""
        if not NAME.fullmatch(name):
            raise UsageError("a name is at most 80 letters, digits, spaces and the marks . @ ' \\ - _")
        if password is not None and not SHORTEST_PASSWORD <= len(password) <= LONGEST_PASSWORD:
            raise UsageError(f"a password has {SHORTEST_PASSWORD} to {LONGEST_PASSWORD} characters")
        salt = secrets.token_hex(16)
        self._change(name, Account(name, sorted(set(roles)), salt, "" if password is None else _hashed(password, salt)))

    def remove(self, name: str) -> None:
        """What the person decided and labelled stays, under their name."""
        if not self.get(name):
            raise UsageError(f"there is no account {name}: see `radevents users list`")
        self._change(name, None)

    def _change(self, name: str, account: Account | None) -> None:
        with FileLock(self.path.with_suffix(".lock")), replacing(self.path) as draft:
            accounts = {**self.all(), name.strip().casefold(): account}
            draft.touch(0o600)
            draft.write_text(json.dumps([asdict(one) for one in accounts.values() if one], indent=1), encoding="utf-8")


def _hashed(password: str, salt: str) -> str:
    return hashlib.scrypt(password.encode(errors="replace"), salt=salt.encode(), **SCRYPT).hex()
