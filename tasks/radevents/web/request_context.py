"""What a page is given: the request's fields, and the warehouse as it is now."""

from dataclasses import dataclass
from typing import Any
from urllib.parse import quote, urlencode

from starlette.datastructures import FormData
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from radevents.web.access import NAME_COOKIE, Person
from radevents.web.audit import audit
from radevents.web.rendering import render
from radevents.web.warehouse import Warehouse

PAGE_ROWS = 40


@dataclass
class RequestContext:
    """One request, with the ways in which a page reads it and answers it."""

    request: Request
    fields: dict[str, str]  # of the path, the query and the form
    warehouse: Warehouse
    form: FormData

    def all(self, name: str) -> list[str]:
        """Each value of a field that the form repeats."""
        return [str(value) for value in self.form.getlist(name)]

    def __getitem__(self, name: str) -> str:
        return self.fields.get(name, "").strip()

    def number(self, name: str) -> int:
        """A field as a whole number, or 0 if it is not one."""
        return int(self[name]) if self[name].isdecimal() and len(self[name]) < 10 else 0

    def matching(self, *columns: str) -> tuple[str, dict[str, Any]]:
        """A condition that each column equals the field of its name, where that is filled in, and its parameters."""
        given = {column: self[column] for column in columns if self[column]}
        return " and ".join(f"{column} = ${column}" for column in given) or "true", given

    @property
    def page(self) -> str:
        """The SQL that limits a query to the page of rows that was asked for."""
        return f"limit {PAGE_ROWS} offset {self.number('skip')}"

    @property
    def person(self) -> Person:
        """Who sent the request."""
        return self.request.state.person

    @property
    def who(self) -> str:
        """The name that a write is stored under. With the token alone it is empty until one is typed."""
        return ((self["who"] if self.person.known_by == "token" else "") or self.person.name)[:80]

    def may(self, role: str) -> bool:
        """Whether this person can write what that role writes."""
        return role in self.person.roles and not self.warehouse.is_read_only

    def audit(self, action: str, *subjects: tuple[str | None, str | None]) -> None:
        """Log what was shown, with each patient_key and report_key. A read-only copy has no log."""
        if not self.warehouse.is_read_only:
            audit(self.warehouse.home, self.who or "(token)", action, subjects or [(None, None)])

    def link(self, path: str = "", **changes: object) -> str:
        """This page's address, or another with the same query, with some fields changed."""
        fields = {**self.request.query_params, "saved": None, **changes}
        query = urlencode({name: value for name, value in fields.items() if value})
        return (path or self.request.url.path) + (f"?{query}" if query else "")

    def show(self, template: str, **values: Any) -> Response:
        """Answer with a template, filled with these values."""
        return render(template, context=self, warehouse=self.warehouse, page_rows=PAGE_ROWS, **values)

    def require(self, role: str) -> None:
        """Refuse a write unless the person has that role and a name."""
        if self.warehouse.is_read_only:
            raise HTTPException(403, "This copy is read-only. To make changes, serve the home that it came from.")
        if role not in self.person.roles:
            raise HTTPException(403, f"Nothing was saved: your account lacks the role '{role}'.")
        if not self.who:
            raise HTTPException(400, "Nothing was saved: give your name first, so that others know who did this.")

    def redirect(self, address: str) -> Response:
        """Send the browser on after a write. A name that was typed is remembered."""
        response = RedirectResponse(address, 303)
        if self.person.known_by == "token":
            response.set_cookie(NAME_COOKIE, quote(self.who), httponly=True, samesite="lax")
        return response
