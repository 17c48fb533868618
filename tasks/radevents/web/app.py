"""The workbench's addresses, and the server that answers at them."""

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
from radevents.web.access import Access
from radevents.web.pages import overview, patient, report, review, search, worklist
from radevents.web.rendering import render
from radevents.web.request_context import RequestContext
from radevents.web.warehouse import Reader

Page = Callable[[RequestContext], Response]
PAGES: list[tuple[str, str, Page]] = [
    ("GET", "/", overview.show),
    ("GET", "/worklist", worklist.show),
    ("POST", "/worklist", worklist.save),
    ("GET", "/worklist.csv", worklist.export),
    ("GET", "/search", search.show),
    ("GET", "/reports/{key}", report.show),
    ("GET", "/patients/{key}", patient.show),
    ("GET", "/review", review.show),
    ("POST", "/review", review.save),
    ("GET", "/try", report.try_it),
    ("POST", "/try", report.try_it),
]


def build_server(reader: Reader, token: str) -> uvicorn.Server:
    app = Starlette(
        routes=[
            *(_route(reader, *page) for page in PAGES),
            Mount("/static", StaticFiles(directory=Path(__file__).parent / "static")),
        ],
        middleware=[Middleware(Access, token=token)],
        exception_handlers={HTTPException: _problem},
    )
    # An access log would hold the token, and what people search for.
    config = uvicorn.Config(app, access_log=False, log_level="error", ws="none", proxy_headers=False, lifespan="off")
    return uvicorn.Server(config)


def _route(reader: Reader, method: str, path: str, page: Page) -> Route:
    async def answer(request: Request) -> Response:
        form = await request.form(max_files=0)
        fields = {name: str(value) for name, value in {**request.query_params, **form, **request.path_params}.items()}
        try:
            return await run_in_threadpool(lambda: page(RequestContext(request, fields, reader.current())))
        except HTTPException:
            raise
        except UsageError as error:
            raise HTTPException(400, str(error)[:1].upper() + str(error)[1:]) from None
        except Exception as error:  # the server would log its message, which may quote a report
            print(f"radevents: {path}: {describe(error)}", file=sys.stderr)
            raise HTTPException(500, describe(error)) from None

    return Route(path, answer, methods=[method])


def _problem(_: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    return render("problem", error.status_code, code=error.status_code, message=error.detail)
