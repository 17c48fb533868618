"""The workbench's addresses, and the server that answers at them."""

import os
import sys
from collections.abc import Callable
from pathlib import Path

import uvicorn
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from radevents.errors import UsageError, describe
from radevents.settings import Workbench, read_settings
from radevents.web.access import Access
from radevents.web.pages import (
    overview,
    patient,
    quality,
    refused_files,
    report,
    review,
    search,
    worklist,
    worklist_actions,
)
from radevents.web.reader import Reader
from radevents.web.rendering import render
from radevents.web.request_context import RequestContext
from radevents.web.review_queues import ReviewQueues
from radevents.web.warehouse import Warehouse

Page = Callable[[RequestContext], Response]
PAGES: list[tuple[str, str, Page]] = [
    ("GET", "/", overview.show),
    ("POST", "/", refused_files.clear),
    ("GET", "/worklist", worklist.show),
    ("POST", "/worklist", worklist_actions.save),
    ("GET", "/worklist.csv", worklist.export),
    ("GET", "/worklist.xlsx", worklist.export),
    ("GET", "/search", search.show),
    ("GET", "/reports/{key}", report.show),
    ("GET", "/patients/{key}", patient.show),
    ("GET", "/review", review.show),
    ("POST", "/review", review.save),
    ("GET", "/review/answers", review.list_answers),
    ("GET", "/quality", quality.show),
    ("GET", "/try", report.try_it),
    ("POST", "/try", report.try_it),
]


def build_server(reader: Reader, token: str) -> uvicorn.Server:
    """A server for one home or snapshot. The token counts only while it has no accounts."""
    is_readable = os.access(reader.home.settings, os.R_OK) and os.access(reader.home.private, os.R_OK)
    settings = read_settings(reader.home.settings).workbench if is_readable else Workbench()
    if settings.proxy_header and not os.environ.get(settings.proxy_secret_env or ""):
        raise UsageError(f"set the variable {settings.proxy_secret_env} to the secret that the sign-in proxy sends")
    app = Starlette(
        routes=[
            *(_route(reader, *page) for page in PAGES),
            Mount("/static", StaticFiles(directory=Path(__file__).parent / "static")),
        ],
        middleware=[Middleware(Access, home=reader.home, token=token, settings=settings)],
        exception_handlers={HTTPException: _problem},
    )
    app.state.settings = settings
    # An access log would hold the token, and what people search for.
    config = uvicorn.Config(app, access_log=False, log_level="error", ws="none", proxy_headers=False, lifespan="off")
    return uvicorn.Server(config)


def prepare_tables(warehouse: Warehouse) -> None:
    """Do now what the first pages over this version would otherwise wait for."""
    warehouse.items.refresh()
    if not warehouse.is_read_only:
        warehouse.gathered(ReviewQueues).prepare()
    overview.prepare(warehouse)
    search.prepare(warehouse)


def prepare(warehouse: Warehouse) -> None:
    """As `prepare_tables`, and load the models that Try it needs."""
    prepare_tables(warehouse)
    warehouse.extract(["Small left effusion. Recommend CT in 3 months."])


def _route(reader: Reader, method: str, path: str, page: Page) -> Route:
    # What is saved must be checked against the newest version, however long that takes to open.
    warehouse = reader.current if method == "POST" and page is not report.try_it else reader.quickest

    async def answer(request: Request) -> Response:
        form = await request.form(max_files=0)
        fields = {name: str(value) for name, value in {**request.query_params, **form, **request.path_params}.items()}
        try:
            return await run_in_threadpool(lambda: page(RequestContext(request, fields, warehouse(), form)))
        except HTTPException:
            raise
        except UsageError as error:
            raise HTTPException(400, str(error)[:1].upper() + str(error)[1:]) from None
        except Exception as error:  # the server would log its message, which may quote a report
            print(f"radevents: {path}: {describe(error)}", file=sys.stderr)
            raise HTTPException(500, describe(error)) from None

    return Route(path, answer, methods=[method])


def _problem(request: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    back = request.url.replace(scheme="", netloc="") if request.method == "POST" else None
    return render("problem", error.status_code, code=error.status_code, message=error.detail, back=back)
