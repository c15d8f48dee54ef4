"""Writing and reading documents."""

import asyncio
import json
from collections.abc import AsyncIterator, Iterator
from typing import Any, ClassVar, Self, cast

from fastapi import APIRouter
from pydantic import Field, model_validator
from starlette.responses import Response, StreamingResponse

from clsi_server.api.call import Call
from clsi_server.api.fast_path import upload
from clsi_server.api.routing import CollectionRoute, CurrentCall, InQuery, requires
from clsi_server.errors import Busy
from clsi_server.formats.json_text import long_id_list
from clsi_server.formats.options import DateOrder, DecimalMark, UploadOptions
from clsi_server.formats.upload import MEDIA_TYPES
from clsi_server.search.filter.parser import Filter
from clsi_server.search.request import SearchInUrl
from clsi_server.service import documents, writes
from clsi_server.service.documents import Page
from clsi_server.service.writes import Deleted, Written
from clsi_server.validation import Parameters

router = APIRouter(route_class=CollectionRoute)

_NDJSON = "application/x-ndjson"
_UPLOADS = {media_type: {"type": "string"} for media_type in MEDIA_TYPES} | {
    "application/json": {
        "anyOf": [{"type": "object"}, {"type": "array", "items": {"type": "object"}}],
        "examples": [[{"id": 1, "title": "Prime numbers", "year": 2011}]],
    }
}
_UPLOAD = {"requestBody": {"required": True, "content": {kind: {"schema": each} for kind, each in _UPLOADS.items()}}}
_LINES: dict[int | str, Any] = {200: {"content": {_NDJSON: {"schema": {}}}}}


class UploadQuery(Parameters):
    id_field: str | None = Field(None, description="The field that holds the id, or several, comma-separated.")
    date_order: DateOrder | None = Field(None, description="How to read a table's dates, such as 03/04/2025.")
    decimal: DecimalMark | None = Field(None, description="The decimal mark of a table's numbers.")
    types: str | None = Field(None, description="The types of a table's columns, such as `zip:string,tags:list`.")
    header: bool | None = Field(None, description="Whether a table has a row of column names.")
    columns: str | None = Field(None, description="The names for a table with no header, such as `id,name,price`.")


class Deletion(Parameters):
    """Either ids or a filter."""

    most_values: ClassVar[None] = None  # `read_body` sets no limit, since a long list is parsed in pieces below.

    ids: list[Any] | None = Field(None, description="Strings or integers. Those that no document has are ignored.")
    filter: Filter | None = Field(None, description="Delete every document that passes it.")

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if (self.ids is None) == (self.filter is None):
            raise ValueError("Give either ids or filter")
        return self

    @classmethod
    def model_validate_json(cls, json_data: str | bytes | bytearray, **options: Any) -> Self:
        """Parsed at once, millions of ids would take ten times their size and stall every other caller."""
        if isinstance(json_data, bytes) and (ids := long_id_list(json_data)):
            return cast(Self, cls.model_construct(ids=cast(Any, ids)))
        return super().model_validate_json(json_data, **options)


class PageQuery(Parameters):
    limit: int = Field(100, ge=1, le=1000, description="How many documents to return.")
    after: str | None = Field(None, description="The `next` of the previous page.")


@router.post("/documents", dependencies=[requires("write")], response_model=Written, openapi_extra=_UPLOAD)
async def add_documents(call: CurrentCall, query: InQuery[UploadQuery]) -> Response:
    """Add or replace documents, all or none. They are durable and searchable once this has answered."""
    return await upload(call, UploadOptions(**vars(query)))


@router.patch("/documents", dependencies=[requires("write")], response_model=Written, openapi_extra=_UPLOAD)
async def patch_documents(call: CurrentCall, query: InQuery[UploadQuery]) -> Response:
    """Merge top-level fields into the stored documents of the same ids."""
    return await upload(call, UploadOptions(**vars(query), patch=True))


@router.get("/documents", dependencies=[requires("write")], response_model=Page)
async def list_documents(call: CurrentCall, query: InQuery[PageQuery]) -> Response:
    """A page of documents, in id order."""
    return await call.respond("slow", documents.page, await call.state(), query.limit, query.after)


@router.post("/documents/delete", dependencies=[requires("write")], response_model=Deleted)
async def delete_documents(call: CurrentCall, body: Deletion) -> Response:
    """Delete documents by their ids, or by a filter."""
    if body.filter is not None:
        return await call.respond("writes", writes.delete_matching, call.service, call.name, body.filter)
    return await call.respond("writes", writes.delete_ids, call.service, call.name, body.ids or [])


@router.get("/documents/{id:path}", dependencies=[requires("confined")], response_model=dict[str, Any])
async def get_document(call: CurrentCall, id: str) -> Response:
    """A document as it was sent."""
    body = await call.run("ordinary", documents.get, await call.state(), id, call.confine)
    return Response(body, media_type="application/json")


@router.delete("/documents/{id:path}", dependencies=[requires("write")], response_model=Deleted)
async def delete_document(call: CurrentCall, id: str) -> Response:
    """Delete one document. No search returns it once this has answered."""
    return await call.respond("writes", writes.delete, call.service, call.name, id)


@router.get("/export", dependencies=[requires("write")], response_class=StreamingResponse, responses=_LINES)
async def export(call: CurrentCall, query: InQuery[SearchInUrl]) -> Response:
    """The documents at one revision, or the hits of a search, one a line, in id order."""
    if query.narrows or query.topic:
        chunks, warnings = await call.run("slow", documents.export, await call.state(), query)
    else:
        chunks, warnings = await call.run("slow", documents.export_all, call.service, call.name)
    # NDJSON has no place for warnings. Escaped, one warning stays within what proxies allow a header.
    headers = {"X-Warning": json.dumps(warnings[0])} if warnings else None
    return StreamingResponse(_streamed(call, chunks), headers=headers, media_type=_NDJSON)


@router.get("/digests", dependencies=[requires("write")], response_class=StreamingResponse, responses=_LINES)
async def digests(call: CurrentCall) -> Response:
    """Each document's `id` and `digest`, the XXH3 (64 bits) of its stored JSON, at one revision, one a line."""
    chunks = await call.run("slow", documents.digests, call.service, call.name)
    return StreamingResponse(_streamed(call, chunks), media_type=_NDJSON)


async def _streamed(call: Call, chunks: Iterator[bytes]) -> AsyncIterator[bytes]:
    """Read the chunks in our pool. Starlette would start a thread for them, which fails when memory is short."""
    while True:
        try:
            if not (chunk := await call.run("ordinary", next, chunks, b"")):
                return
            yield chunk
        except Busy:  # The status has been sent, so wait for a turn.
            await asyncio.sleep(0.1)
