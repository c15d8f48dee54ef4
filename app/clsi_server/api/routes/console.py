"""The web console's files. The console itself uses only the public API."""

from pathlib import Path

from starlette.exceptions import HTTPException
from starlette.responses import Response
from starlette.staticfiles import StaticFiles

from clsi_server.api.call import Call
from clsi_server.api.pages import page_headers
from clsi_server.api.routing import Router
from clsi_server.errors import NotFound

router = Router("Console")

_FILES = StaticFiles(directory=Path(__file__).parents[2] / "ui")
# With no trusted type allowed, the browser refuses to parse any string as markup.
_HEADERS = page_headers("script-src 'self'", "require-trusted-types-for 'script'", "trusted-types 'none'")


@router.get("/", "anyone", hidden=True, any_query=True)
async def console(call: Call) -> Response:
    return await console_file(call, "index.html")


@router.get("/console/{file:path}", "anyone", hidden=True)
async def console_file(call: Call, file: str) -> Response:
    try:
        response = await _FILES.get_response(file, call.scope)
    except HTTPException:
        raise NotFound("route_not_found", f"The console has no file {file[:200]!r}.") from None
    response.headers.update(_HEADERS)
    return response
