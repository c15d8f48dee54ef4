"""The OpenAPI document: FastAPI's account of paths, parameters and bodies, completed with answers, errors and keys."""

from collections.abc import Iterator
from functools import cache
from http import HTTPStatus
from importlib.metadata import version
from typing import Any

import msgspec
from fastapi.openapi.utils import get_openapi
from pydantic import BaseModel

from clsi_server.api.app import routes
from clsi_server.api.errors import Failure
from clsi_server.api.routing import Endpoint

Json = dict[str, Any]

_REFERENCE = "#/components/schemas/{name}"
_JSON = "application/json"
_DESCRIPTION = """\
A search service that learns a collection's own semantics. Post documents, then search them.

A route that belongs to a collection acts on `default`, and on any other under `/collections/{name}`.
Every error is `{"error": {"code", "message"}}`; 429 and 503 come with `Retry-After`."""


@cache
def openapi() -> Json:
    described = [route for route in routes() if route.include_in_schema]
    document = get_openapi(
        title="CLSI Search", version=version("clsi-search"), description=_DESCRIPTION, routes=described
    )
    kinds = [Failure, *{kind for route in described for _, _, kind in _answers(route.served)}]
    schemas, components = msgspec.json.schema_components(kinds, schema_hook=_model_schema, ref_template=_REFERENCE)
    schema_of = dict(zip(kinds, schemas, strict=True))
    for route in described:
        _complete(document["paths"][route.path_format][route.served.method.lower()], route.served, schema_of)
    # FastAPI's own error shape is never sent.
    bodies = {
        name: schema for name, schema in document["components"]["schemas"].items() if "ValidationError" not in name
    }
    document["components"] = {
        "schemas": bodies | components,
        "securitySchemes": {
            "key": {"type": "http", "scheme": "bearer", "description": "CLSI_ADMIN_KEY, or an API key."}
        },
    }
    return document


def _complete(operation: Json, endpoint: Endpoint, schema_of: dict[Any, Json]) -> None:
    responses: Json = {}
    for status, media_type, kind in _answers(endpoint):
        response = responses.setdefault(str(status), {"description": HTTPStatus(status).phrase, "content": {}})
        response["content"][media_type] = {"schema": schema_of[kind]}
    failure = {_JSON: {"schema": schema_of[Failure]}}
    operation["responses"] = responses | {
        "4XX": {"description": "The request was refused, and changed nothing.", "content": failure},
        "503": {"description": "Something that the service needs is down or full.", "content": failure},
    }
    if endpoint.needs != "anyone":
        operation["security"] = [{"key": []}]
        operation["x-role"] = endpoint.needs
    if takes := endpoint.options.get("takes"):
        content = {media_type: {"schema": schema} for media_type, schema in takes.items()}
        operation["requestBody"] = {"required": True, "content": content}
    for parameter in operation.get("parameters", []):
        _as_text(parameter, is_list=parameter["name"] in endpoint.query.lists)


def _as_text(parameter: Json, *, is_list: bool) -> None:
    """A URL has no null, and holds only flat lists."""
    schema = parameter["schema"]
    if members := schema.pop("anyOf", None):
        members = [member for member in members if member.get("type") != "null"]
        members = members if is_list else [member for member in members if member.get("type") != "array"]
        schema.update(members[0] if len(members) == 1 else {"anyOf": members})
    if is_list:
        parameter["explode"] = False


def _answers(endpoint: Endpoint) -> Iterator[tuple[int, str, Any]]:
    for status, answer in endpoint.options.get("answers", {200: endpoint.returns}).items():
        for media_type, kind in (answer if isinstance(answer, dict) else {_JSON: answer}).items():
            yield status, media_type, kind


def _model_schema(kind: type) -> Json:
    if not issubclass(kind, BaseModel):
        raise NotImplementedError(kind)
    return kind.model_json_schema()
