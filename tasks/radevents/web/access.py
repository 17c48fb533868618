"""Who gets an answer, and as whom.

A person is named by the hospital's sign-in proxy if the settings name one, else by their account if the home has
accounts. Otherwise whoever has the server's token has every role, under a name that they type.
"""

import os
import re
import secrets
from dataclasses import dataclass
from urllib.parse import unquote, urlsplit

from starlette.concurrency import run_in_threadpool
from starlette.middleware.base import BaseHTTPMiddleware, RequestResponseEndpoint
from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp

from radevents.lake.home import Home
from radevents.settings import Workbench
from radevents.web.accounts import ROLES, Accounts
from radevents.web.audit import audit
from radevents.web.rendering import render
from radevents.web.sessions import GUESS_SECONDS, Sessions, TooManyGuesses

LOCAL_HOST = re.compile(r"(?:127\.0\.0\.1|localhost)(?::(\d{1,5}))?")  # any port, so that an SSH tunnel works
OWN_PAGE = re.compile(r"/(?![/\\])[!-~]*")
OPEN_PATHS = ("/static/style.css", "/static/icon.svg")
NAME_COOKIE, PROXY_SECRET_HEADER = "radevents_name", "x-radevents-secret"
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


@dataclass(frozen=True)
class Person:
    """Who sent a request. With the token alone the name is the one that they last typed, and may be empty."""

    name: str
    roles: frozenset[str]
    known_by: str  # token, password or proxy


class Access(BaseHTTPMiddleware):
    """Puts a Person in each request's state, or answers in the page's place."""

    def __init__(self, app: ASGIApp, home: Home, token: str, settings: Workbench) -> None:
        super().__init__(app)
        self.home, self.token, self.settings, self.accounts = home, token, settings, Accounts(home)
        self.sessions = Sessions(self.accounts, settings.idle_minutes)

    async def dispatch(self, request: Request, call_next: RequestResponseEndpoint) -> Response:
        """Every answer gets the headers that keep it private."""
        response = await self._stop(request) or await call_next(request)
        response.headers.update(HEADERS)
        return response

    async def _stop(self, request: Request) -> Response | None:
        host, address = request.headers.get("host", ""), self.settings.address
        local = LOCAL_HOST.fullmatch(host)
        if not local and not (address and host == urlsplit(address).netloc):
            return PlainTextResponse("The workbench answers only as 127.0.0.1 or localhost.", 400)
        if request.headers.get("origin") not in (None, local and f"http://{host}", address):
            return PlainTextResponse("The workbench takes requests only from its own pages.", 403)
        if request.url.path in OPEN_PATHS:
            return None
        cookie = f"radevents_{(local and local[1]) or 80}"  # browsers share cookies between ports
        if self.settings.proxy_header:
            return self._by_proxy(request)
        return await self._by_password(request, cookie) if self.accounts.are_in_use else self._by_token(request, cookie)

    def _by_proxy(self, request: Request) -> Response | None:
        """Any program on this machine could send the header, so the proxy also sends a secret."""
        secret = os.environ.get(self.settings.proxy_secret_env or "")
        if not secret or not _is_equal(request.headers.get(PROXY_SECRET_HEADER), secret):
            return PlainTextResponse("The workbench answers only through the sign-in proxy.", 403)
        if not (account := self.accounts.get(request.headers.get(self.settings.proxy_header or "", ""))):
            return render("problem", 403, code=403, message="You have no account here. Ask whoever runs radevents.")
        request.state.person = Person(account.name, account.rights, "proxy")
        return None

    async def _by_password(self, request: Request, cookie: str) -> Response | None:
        key, is_post = request.cookies.get(cookie, ""), request.method == "POST"
        if is_post and request.url.path == "/sign-in":
            return await self._sign_in(request, cookie)
        if is_post and request.url.path == "/sign-out":
            self.sessions.sign_out(key)
            return RedirectResponse("/", 303)
        if account := self.sessions.account_of(key):
            request.state.person = Person(account.name, account.rights, "password")
            return None
        problem = "Your session had ended, so nothing was saved." if is_post else None
        return render("sign_in", 401, next=_asked_for(request), problem=problem)

    async def _sign_in(self, request: Request, cookie: str) -> Response:
        form = await request.form(max_files=0)
        name, password, wanted = (str(form.get(field, "")) for field in ("name", "password", "next"))
        wanted = wanted if OWN_PAGE.fullmatch(wanted) else "/"
        try:
            key = await run_in_threadpool(self.sessions.sign_in, name, password)
        except TooManyGuesses:
            problem = f"There were too many wrong guesses. Try again in {GUESS_SECONDS // 60} minutes."
            return render("sign_in", 429, next=wanted, problem=problem)
        if account := self.accounts.get(name):  # an unknown name may be a password in the wrong field
            audit(self.home, account.name, "signed in" if key else "gave a wrong password")
        if not key:
            return render("sign_in", 401, next=wanted, problem="That name and password do not match.")
        return self._with_cookie(request, wanted, cookie, key)

    def _by_token(self, request: Request, cookie: str) -> Response | None:
        offered = request.query_params.get("token")
        if request.method == "GET" and _is_equal(offered, self.token):
            return self._with_cookie(request, _asked_for(request), cookie, self.token)
        if _is_equal(request.cookies.get(cookie), self.token):
            name = unquote(request.cookies.get(NAME_COOKIE, ""))
            request.state.person = Person(name, frozenset(ROLES), "token")
            return None
        query = [(name, value) for name, value in request.query_params.multi_items() if name != "token"]
        path = _asked_for(request).partition("?")[0]
        return render("token", 401, is_wrong=offered is not None, path=path, query=query)

    def _with_cookie(self, request: Request, address: str, cookie: str, value: str) -> Response:
        response, is_secure = RedirectResponse(address, 303), request.headers.get("origin", "").startswith("https:")
        response.set_cookie(cookie, value, httponly=True, samesite="lax", secure=is_secure)
        return response


def _asked_for(request: Request) -> str:
    url = request.url.remove_query_params("token")
    address = url.path + (f"?{url.query}" if url.query else "")
    return address if OWN_PAGE.fullmatch(address) else "/"


def _is_equal(offered: str | None, secret: str) -> bool:
    return secrets.compare_digest((offered or "").strip().encode(errors="replace"), secret.encode())
