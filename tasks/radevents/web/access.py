"""Who gets an answer: a browser on this machine that has the token, and only from the workbench's own pages."""

import re
import secrets

from starlette.middleware.base import BaseHTTPMiddleware, RequestResponseEndpoint
from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp

from radevents.web.rendering import render

LOCAL_HOST = re.compile(r"(?:127\.0\.0\.1|localhost)(?::(\d{1,5}))?")  # any port, so that an SSH tunnel works
OPEN_PATHS = ("/static/style.css", "/static/icon.svg")
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Access(BaseHTTPMiddleware):
    def __init__(self, app: ASGIApp, token: str) -> None:
        super().__init__(app)
        self.token = token

    async def dispatch(self, request: Request, call_next: RequestResponseEndpoint) -> Response:
        response = self._stop(request) or await call_next(request)
        response.headers.update(HEADERS)
        return response

    def _stop(self, request: Request) -> Response | None:
        host = LOCAL_HOST.fullmatch(request.headers.get("host", ""))
        if not host:
            return PlainTextResponse("The workbench answers only as 127.0.0.1 or localhost.", 400)
        own = f"http://{host[0]}"
        if request.headers.get("origin", own) != own:
            return PlainTextResponse("The workbench takes requests only from its own pages.", 403)
        cookie = f"radevents_{host[1] or 80}"  # browsers share cookies between ports
        offered = request.query_params.get("token")
        if request.method == "GET" and self._fits(offered):
            rest = request.url.remove_query_params("token")
            response = RedirectResponse(str(rest), 303)
            response.set_cookie(cookie, self.token, httponly=True, samesite="lax")
            return response
        if self._fits(request.cookies.get(cookie)) or request.url.path in OPEN_PATHS:
            return None
        return render("token", 401, is_wrong=offered is not None)

    def _fits(self, offered: str | None) -> bool:
        return secrets.compare_digest((offered or "").strip().encode(errors="replace"), self.token.encode())
