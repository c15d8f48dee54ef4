"""Health, metrics, and the API's description of itself."""

import re
from base64 import b64encode
from hashlib import sha256
from importlib.resources import files

import msgspec
from fastapi.openapi.docs import get_swagger_ui_html
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from starlette.responses import FileResponse, Response

from clsi_server.api.call import Call
from clsi_server.api.pages import page_headers
from clsi_server.api.routing import Router
from clsi_server.errors import NotFound

router = Router("Operation")

_SWAGGER_FILES = ("swagger-ui-bundle.js", "swagger-ui.css", "favicon.png")


class Status(msgspec.Struct):
    status: str


@router.get("/health", "anyone")
async def health() -> Status:
    """The process is alive."""
    return Status("ok")


@router.get("/ready", "anyone")
async def ready(call: Call) -> Status:
    """The process is warmed up and able to answer searches."""
    call.service.check_ready()
    return Status("ready")


@router.get("/metrics", "admin", answers={200: {"text/plain": str}})
def metrics(call: Call) -> Response:
    """Prometheus metrics, summed over this host's processes."""
    return Response(generate_latest(call.process.metrics), media_type=CONTENT_TYPE_PLAIN_0_0_4)


@router.get("/openapi.json", "anyone", hidden=True)
def openapi_document() -> object:
    from clsi_server.api.openapi import openapi  # It describes this module too.

    return openapi()


@router.get("/docs", "anyone", hidden=True, any_query=True)
async def docs() -> Response:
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
    page.headers.update(page_headers(f"script-src 'self' 'sha256-{b64encode(sha256(inline).digest()).decode()}'"))
    return page


@router.get("/docs/{file}", "anyone", hidden=True)
def docs_file(file: str) -> Response:
    if file not in _SWAGGER_FILES:
        raise NotFound("route_not_found", f"/docs has no file {file[:200]!r}.")
    return FileResponse(str(files("fastapi_offline") / "static" / file))
