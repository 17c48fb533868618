"""Who has signed in, and how many wrong guesses each name has had. Both end when the server stops."""

import secrets
import time
from dataclasses import dataclass
from threading import Lock

from radevents.web.accounts import Account, Accounts

MOST_GUESSES, GUESS_SECONDS = 5, 15 * 60
LONGEST_SESSION_SECONDS = 12 * 3600


class TooManyGuesses(Exception):
    """This name has to wait."""


@dataclass
class Session:
    """One browser's sign-in."""

    account: Account
    started: float
    last_used: float


class Sessions:
    """The sessions of one server."""

    def __init__(self, accounts: Accounts, idle_minutes: int) -> None:
        self.accounts, self.idle_seconds = accounts, 60 * idle_minutes
        self._sessions: dict[str, Session] = {}
        self._guesses: dict[str, list[float]] = {}
        self._lock = Lock()  # guesses that come together are counted one by one

    def sign_in(self, name: str, password: str) -> str | None:
        """The key of a new session, or None for a wrong name or password."""
        name, now = name.strip().casefold()[:100], time.time()
        with self._lock:
            recent = {n: [at for at in times if at > now - GUESS_SECONDS] for n, times in self._guesses.items()}
            self._guesses = {n: times for n, times in recent.items() if times}
            if len(self._guesses.get(name, ())) >= MOST_GUESSES:
                raise TooManyGuesses
            account = self.accounts.get(name) or Account(name, [])
            if not account.has_password(password):
                self._guesses.setdefault(name, []).append(now)
                return None
            self._guesses.pop(name, None)
            self._sessions = {key: one for key, one in self._sessions.items() if not self._has_expired(one)}
            self._sessions[key := secrets.token_urlsafe(32)] = Session(account, now, now)
            return key

    def account_of(self, key: str) -> Account | None:
        """A session ends when it expires, and when its account is changed or removed."""
        session = self._sessions.get(key)
        if not session or self._has_expired(session) or self.accounts.get(session.account.name) != session.account:
            return None
        session.last_used = time.time()
        return session.account

    def sign_out(self, key: str) -> None:
        """End that session."""
        with self._lock:
            self._sessions.pop(key, None)

    def _has_expired(self, session: Session) -> bool:
        now = time.time()
        return now - session.last_used > self.idle_seconds or now - session.started > LONGEST_SESSION_SECONDS
