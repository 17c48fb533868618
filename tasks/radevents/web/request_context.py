"""What a page is given: the request's fields, and the warehouse as it is now."""

import getpass
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote, unquote, urlencode

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from radevents.web.rendering import render
from radevents.web.warehouse import Warehouse

PAGE_ROWS = 40
NAME_COOKIE = "radevents_name"


@dataclass
class RequestContext:
    request: Request
    fields: dict[str, str]  # of the path, the query and the form
    warehouse: Warehouse

    def __getitem__(self, name: str) -> str:
        return self.fields.get(name, "").strip()

    def number(self, name: str) -> int:
        return int(self[name]) if self[name].isdecimal() and len(self[name]) < 10 else 0

    def matching(self, *columns: str) -> tuple[str, dict[str, Any]]:
        """A condition that each column equals the field of its name, where that is filled in, and its parameters."""
        given = {column: self[column] for column in columns if self[column]}
        return " and ".join(f"{column} = ${column}" for column in given) or "true", given

    @property
    def page(self) -> str:
        return f"limit {PAGE_ROWS} offset {self.number('skip')}"

    @property
    def who(self) -> str:
        return (self["who"] or unquote(self.request.cookies.get(NAME_COOKIE, "")) or getpass.getuser())[:80]

    def link(self, path: str = "", **changes: object) -> str:
        """This page's address, or another with the same query, with some fields changed."""
        fields = {**self.request.query_params, "saved": None, **changes}
        query = urlencode({name: value for name, value in fields.items() if value})
        return (path or self.request.url.path) + (f"?{query}" if query else "")

    def show(self, template: str, **values: Any) -> Response:
        return render(template, context=self, warehouse=self.warehouse, page_rows=PAGE_ROWS, **values)

    def require_home(self) -> None:
        if self.warehouse.is_read_only:
            raise HTTPException(403, "This copy is read-only. To make changes, serve the home that it came from.")

    def redirect(self, address: str) -> Response:
        response = RedirectResponse(address, 303)
        response.set_cookie(NAME_COOKIE, quote(self.who), httponly=True, samesite="lax")
        return response
