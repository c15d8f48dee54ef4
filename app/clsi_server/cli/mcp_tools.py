"""The tools of `clsi mcp`. A model pays for each character that it reads, so every answer is cut to a size."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from typing import Annotated

import msgspec
from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import Field

from clsi_client import ClsiError, Collection, Hit
from clsi_server.cli.terminal import error_text

_HIT_CHARACTERS, _EXAMPLE_CHARACTERS = 600, 200  # for a document's fields, in a hit and in a topic
_VALUE_CHARACTERS = 200
_PAGE_CHARACTERS = 16_000

Filter = Annotated[
    str,
    Field(description='Keep to documents that pass, as in: year >= 2020 AND (kind = "news" OR tags IN [a, b]).'),
]


def tool_server(collection: Collection, about: str) -> MCPServer:
    subject = f"the collection {collection.name!r}" + (f" ({about})" if about else "")
    instructions = f"Searches {subject}. Search first, and get a document only if its passages are not enough."
    server = MCPServer("clsi-search", instructions=instructions, version=version("clsi-search"), log_level="WARNING")
    reads = ToolAnnotations(read_only_hint=True, open_world_hint=False)

    @server.tool(
        description=f"Search {subject} by words and meaning. Gives each hit's id, best passages and other fields. "
        "A value that ends in … was cut: get_document has all of it.",
        annotations=reads,
        structured_output=False,
    )
    def search(
        query: Annotated[str, Field(description='Keywords or a question. "Quotes" require a phrase.')],
        filter: Filter = "",
        topic: Annotated[str, Field(description="Keep to one topic, by its id from `topics`.")] = "",
        limit: Annotated[int, Field(ge=1, le=20, description="How many hits.")] = 5,
        offset: Annotated[int, Field(ge=0, description="How many hits to pass over.")] = 0,
    ) -> str:
        with _told_to_the_model():
            answer = collection.search(
                query, filter=filter or None, topic=topic or None, limit=limit, offset=offset, passages=2
            )
        notes = {"corrections": answer.corrections, "warnings": answer.warnings}
        hits = list(map(_hit, answer.hits))
        return _json({"total": answer.total, "hits": hits, **{name: note for name, note in notes.items() if note}})

    @server.tool(
        description=f"Read one document of {subject} as JSON. A long one comes in parts.",
        annotations=reads,
        structured_output=False,
    )
    def get_document(
        id: Annotated[str, Field(coerce_numbers_to_str=True, description="A hit's id.")],
        start: Annotated[int, Field(ge=0, description="The character at which to go on reading.")] = 0,
    ) -> str:
        with _told_to_the_model():
            text = _json(collection.get(id))
        if start >= len(text):
            raise ToolError(f"The document has only {len(text)} characters.")
        end = start + _PAGE_CHARACTERS
        more = f"\n\n[Cut at {end} of {len(text)} characters. For more, call again with start={end}.]"
        return text[start:end] + (more if end < len(text) else "")

    @server.tool(
        description=f"See what {subject} is about: its topics, or those of a query's hits, with sizes and examples.",
        annotations=reads,
        structured_output=False,
    )
    def topics(
        query: Annotated[str, Field(description="Look only at this query's hits.")] = "",
        filter: Filter = "",
        topic: Annotated[str, Field(description="Divide this topic further, by its id.")] = "",
        count: Annotated[int, Field(ge=1, le=20, description="How many topics, at most.")] = 10,
    ) -> str:
        with _told_to_the_model():
            found = collection.topics(q=query, filter=filter, topic=topic or None, count=count, examples=2)
        shown = [
            {
                "id": each.id,
                "label": each.label,
                "terms": each.terms,
                "size": each.size,
                "examples": [{"id": hit.id, "fields": _fields(hit, _EXAMPLE_CHARACTERS)} for hit in each.examples],
            }
            for each in found.topics
        ]
        return _json({"total": found.total, "topics": shown} | ({"warnings": found.warnings} if found.warnings else {}))

    return server


@contextmanager
def _told_to_the_model() -> Iterator[None]:
    """The service's messages say how to mend a request, which the model can then do."""
    try:
        yield
    except ClsiError as error:
        raise ToolError(error_text(error)) from None


def _hit(hit: Hit) -> dict[str, object]:
    # A short field is given whole among the fields, and a long one by its passages.
    quoted = {
        passage.field for passage in hit.passages if len(str(hit.document.get(passage.field))) > _VALUE_CHARACTERS
    }
    fields = _fields(hit, _HIT_CHARACTERS, leave_out=frozenset(quoted))
    passages = [each.text for each in hit.passages if each.text != fields.get(each.field)]
    return {"id": hit.id, "score": round(hit.score, 3), "fields": fields, "passages": passages}


def _fields(hit: Hit, room: int, leave_out: frozenset[str] = frozenset()) -> dict[str, object]:
    """As many of the document's fields as fit, in its order, with long values cut."""
    fields: dict[str, object] = {}
    for name, value in hit.document.items():
        if name in leave_out or value is None or (name in ("id", "_id") and str(value) == hit.id):
            continue
        text, most = value if isinstance(value, str) else _json(value), min(room - len(name), _VALUE_CHARACTERS)
        if most <= 0:
            return {**fields, "…": "more fields"}
        fields[name] = value if len(text) <= most else f"{text[:most]}…"
        room -= len(name) + min(len(text), most) + len('"":"",')
    return fields


def _json(value: object) -> str:
    return msgspec.json.encode(value).decode()
