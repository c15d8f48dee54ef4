"""What browsers load: the JavaScript client, the web console that is built on it, and the API's documentation."""

import re
from base64 import b64encode
from hashlib import sha256
from importlib.resources import files
from pathlib import Path

from fastapi import APIRouter, Request, Response
from fastapi.openapi.docs import get_swagger_ui_html
from pydantic import BaseModel
from starlette.exceptions import HTTPException
from starlette.responses import FileResponse
from starlette.staticfiles import StaticFiles

from clsi_server.api.routing import CurrentCall, InQuery, Route, requires
from clsi_server.errors import NotFound

router = APIRouter(route_class=Route, dependencies=[requires("anyone")], include_in_schema=False)

_CONSOLE_FILES = StaticFiles(directory=Path(__file__).parents[2] / "ui")
_SWAGGER_FILES = ("swagger-ui-bundle.js", "swagger-ui.css", "favicon.png")
_POLICY = (
    "default-src 'none'; style-src 'self'; img-src 'self' data:; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)


class AnyQuery(BaseModel):
    """A page ignores its query string, to which links and browsers add what they like."""


@router.get("/")
async def console(request: Request, _: InQuery[AnyQuery]) -> Response:
    return await console_file(request, "index.html")


@router.get("/console/{file:path}")
async def console_file(request: Request, file: str) -> Response:
    try:
        response = await _CONSOLE_FILES.get_response(file, request.scope)
    except HTTPException:
        raise NotFound("route_not_found", f"The console has no file {file[:200]!r}.") from None
    # With no trusted type allowed, the browser refuses to parse any string as markup.
    return _secured(response, "script-src 'self'; require-trusted-types-for 'script'; trusted-types 'none'")


@router.get("/client.js")
async def javascript_client(request: Request, _: InQuery[AnyQuery]) -> Response:
    response = await console_file(request, "client.js")
    response.headers["Access-Control-Allow-Origin"] = "*"
    return response


@router.get("/openapi.json")
async def openapi_document(request: Request, call: CurrentCall) -> Response:
    return await call.respond("ordinary", request.app.openapi)


@router.get("/docs")
async def docs(_: InQuery[AnyQuery]) -> Response:
    # Relative addresses also work behind a proxy that adds a prefix.
    script, style, icon = (f"docs/{name}" for name in _SWAGGER_FILES)
    page = get_swagger_ui_html(
        openapi_url="openapi.json",
        title="CLSI Search API",
        swagger_js_url=script,
        swagger_css_url=style,
        swagger_favicon_url=icon,
        swagger_ui_parameters={"validatorUrl": None, "defaultModelsExpandDepth": 0},
    )
    (inline,) = re.findall(rb"<script>(.*?)</script>", page.body, re.DOTALL)
    return _secured(page, f"script-src 'self' 'sha256-{b64encode(sha256(inline).digest()).decode()}'")


@router.get("/docs/{file}")
async def docs_file(file: str) -> Response:
    if file not in _SWAGGER_FILES:
        raise NotFound("route_not_found", f"/docs has no file {file[:200]!r}.")
    return FileResponse(str(files("fastapi_offline") / "static" / file))


def _secured(page: Response, script_policy: str) -> Response:
    """Let the page load and call nothing but the service."""
    page.headers["Content-Security-Policy"] = f"{_POLICY}; {script_policy}"
    page.headers["X-Content-Type-Options"] = "nosniff"
    page.headers["Referrer-Policy"] = "same-origin"
    page.headers["Cache-Control"] = "no-cache"  # so that an upgrade never mixes old files with new
    return page
