"""Writing and reading documents."""

import asyncio
import json
from collections.abc import AsyncIterator, Iterator
from typing import Any, Self, cast

from pydantic import Field, model_validator
from starlette.responses import Response, StreamingResponse

from clsi_server.api.call import Call
from clsi_server.api.routing import Router
from clsi_server.errors import Busy
from clsi_server.formats import MEDIA_TYPES, DateOrder, DecimalMark, UploadOptions, long_id_list
from clsi_server.search.filter.parser import Filter
from clsi_server.service import State, documents, writes
from clsi_server.service.documents import Page
from clsi_server.service.writes import Deleted, Written
from clsi_server.validation import Parameters

router = Router("Documents", per_collection=True)

_NDJSON = "application/x-ndjson"
_UPLOAD = {media_type: {"type": "string"} for media_type in MEDIA_TYPES} | {
    "application/json": {
        "anyOf": [{"type": "object"}, {"type": "array", "items": {"type": "object"}}],
        "examples": [[{"id": 1, "title": "Prime numbers", "year": 2011}]],
    }
}


class UploadQuery(Parameters):
    id_field: str | None = Field(None, description="The field that holds the id, or several, comma-separated.")
    date_order: DateOrder | None = Field(None, description="How to read a table's dates, such as 03/04/2025.")
    decimal: DecimalMark | None = Field(None, description="The decimal mark of a table's numbers.")
    types: str | None = Field(None, description="The types of a table's columns, such as `zip:string,tags:list`.")
    header: bool | None = Field(None, description="Whether a table has a row of column names.")
    columns: str | None = Field(None, description="The names for a table with no header, such as `id,name,price`.")


class Deletion(Parameters):
    """Either ids or a filter."""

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


class ExportQuery(Parameters):
    filter: str | None = Field(None, description="Export only the documents that pass it.")
    topic: str | None = Field(None, description="Export only one topic, by its id.")


@router.post("/documents", "write", takes=_UPLOAD)
async def add_documents(call: Call, query: UploadQuery) -> Written:
    """Add or replace documents, all or none. They are durable and searchable once this has answered."""
    return await _upload(call, UploadOptions(**vars(query)))


@router.patch("/documents", "write", takes=_UPLOAD)
async def patch_documents(call: Call, query: UploadQuery) -> Written:
    """Merge top-level fields into the stored documents of the same ids."""
    return await _upload(call, UploadOptions(**vars(query), patch=True))


@router.get("/documents", "write", lane="slow")
def list_documents(state: State, query: PageQuery) -> Page:
    """A page of documents, in id order."""
    return documents.page(state, query.limit, query.after)


@router.post("/documents/delete", "write", lane="writes")
def delete_documents(call: Call, body: Deletion) -> Deleted:
    """Delete documents by their ids, or by a filter."""
    if body.filter is not None:
        return writes.delete_matching(call.service, call.name, body.filter)
    return writes.delete_ids(call.service, call.name, body.ids or [])


@router.get("/documents/{id:path}", "confined", answers={200: dict[str, Any]})
def get_document(call: Call, state: State, id: str) -> Response:
    """A document as it was sent."""
    return Response(documents.get(state, id, call.confine), media_type="application/json")


@router.delete("/documents/{id:path}", "write", lane="writes")
def delete_document(call: Call, id: str) -> Deleted:
    """Delete one document. No search returns it once this has answered."""
    return writes.delete(call.service, call.name, id)


@router.get("/export", "write", answers={200: {_NDJSON: Any}})
async def export(call: Call, query: ExportQuery) -> Response:
    """The documents at one revision, one a line, in id order."""
    if query.filter or query.topic:
        chunks, warnings = await call.run("slow", documents.export, await call.state(), query.filter, query.topic)
    else:
        chunks, warnings = await call.run("slow", documents.export_all, call.service, call.name)
    # The body has no place for them. Escaped, one warning stays within what proxies allow a header.
    headers = {"X-Warning": json.dumps(warnings[0])} if warnings else None
    return StreamingResponse(_streamed(call, chunks), headers=headers, media_type=_NDJSON)


async def _streamed(call: Call, chunks: Iterator[bytes]) -> AsyncIterator[bytes]:
    """On our own threads. Starlette would start one, for which there may be no memory."""
    while True:
        try:
            if not (chunk := await call.run("ordinary", next, chunks, b"")):
                return
            yield chunk
        except Busy:  # It is too late to refuse.
            await asyncio.sleep(0.1)


async def _upload(call: Call, options: UploadOptions) -> Written:
    body = await call.body(call.process.config.limits.body_bytes)
    kind, encoding = call.header(b"content-type"), call.header(b"content-encoding")
    return await call.run("writes", writes.upload, call.service, call.name, body, kind, encoding, options)
