"""Query strings and JSON bodies, read into pydantic models."""

import codecs
import re
from itertools import islice
from types import NoneType, UnionType
from typing import Any, Union, get_args, get_origin
from urllib.parse import unquote_to_bytes

from pydantic import BaseModel, ValidationError

from clsi_server.api.call import Call
from clsi_server.errors import InvalidInput, TooLarge, UnsupportedMedia
from clsi_server.formats import decompress
from clsi_server.limits import Limits
from clsi_server.validation import refusal, unknown_name

_PERCENT = ord("%")
_ITEM = re.compile(r"(?:_geoPoint\([^()]*\)|[^,])+")
_MOST_VALUES = 25_000
_VALUE = re.compile(rb'"(?:[^"\\]++|\\.)*+"?|[\[{]|[^\s,:\[\]{}"]+')
_JSON = re.compile(rb"application/([\w.-]+\+)?json\s*(;|$)", re.IGNORECASE)


class QueryReader:
    """Reads query strings into one model. A list may be comma-separated, or repeated."""

    def __init__(self, model: type[BaseModel]) -> None:
        self.lists = {name for name, field in model.model_fields.items() if _is_list(field.annotation)}
        self._names = {name.encode(): name for name in model.model_fields}
        self._validate = model.__pydantic_validator__.validate_python

    def read(self, query_string: bytes) -> BaseModel:
        values: dict[str, Any] = {}
        for pair in filter(None, query_string.split(b"&")):
            raw_name, _, raw_value = pair.partition(b"=")
            name, value = self._names.get(raw_name) or self._other_name(raw_name), _unquoted(raw_value)
            if name in self.lists:
                values.setdefault(name, []).extend(_items(value))
            elif name in values:
                raise InvalidInput("invalid_parameter", f"The parameter {name!r} is given twice. Give it once.")
            else:
                values[name] = value
        try:
            parameters: BaseModel = self._validate(values, strict=False)
        except ValidationError as error:
            raise refusal(error, self._names.values(), "parameter") from None
        return parameters

    def _other_name(self, raw: bytes) -> str:
        if (name := _unquoted(raw)) not in self._names.values():
            raise unknown_name(name, self._names.values(), "parameter")
        return name


async def read_body(call: Call, model: type[BaseModel], most_bytes: int) -> BaseModel:
    if not _JSON.match(call.headers.get(b"content-type", b"")):
        raise UnsupportedMedia(
            "unsupported_media_type", "The body must be JSON. Add the header -H 'Content-Type: application/json'."
        )
    body, encoding = await call.body(most_bytes), call.header(b"content-encoding")
    if most_bytes > call.process.config.limits.request_bytes:
        return await call.run("writes", lambda: _parse(model, decompress(body, encoding, most_bytes)))
    return _parse(model, _with_few_values(decompress(body, encoding, most_bytes)))


def refuse_body(call: Call) -> None:
    """Parameters in a body that nothing reads would be ignored in silence. Some clients always send `{}` or `null`."""
    if int(call.headers.get(b"content-length", 0)) > len(b"null"):
        raise InvalidInput(
            "unexpected_body", f"{call.route} takes no body. Give parameters in the URL, or see /docs for a POST form."
        )


def check_lengths(parameters: dict[str, Any], limits: Limits) -> None:
    """Hold every route's `q` and `filter` to their limits."""
    if (q := parameters.get("q")) and len(q) > limits.query_characters:
        raise _too_long("query", len(q), limits.query_characters)
    if (source := parameters.get("filter")) and _length(source) > limits.filter_characters:
        raise _too_long("filter", _length(source), limits.filter_characters)


def _too_long(noun: str, length: int, limit: int) -> TooLarge:
    return TooLarge(f"{noun}_too_long", f"The {noun} has {length:,} characters. Shorten it to {limit:,}.")


def _with_few_values(body: bytes) -> bytes:
    """Validation cannot be interrupted, and takes its time by the value, not by the byte."""
    if len(body) > _MOST_VALUES and next(islice(_VALUE.finditer(body), _MOST_VALUES, None), None):
        raise TooLarge("body_too_large", f"The body has more than {_MOST_VALUES:,} JSON names and values. Send fewer.")
    return body


def _parse(model: type[BaseModel], body: bytes) -> BaseModel:
    try:
        return model.model_validate_json(body.removeprefix(codecs.BOM_UTF8))
    except ValidationError as error:
        known = (field.alias or name for name, field in model.model_fields.items())
        raise refusal(error, known, "parameter") from None


def _unquoted(raw: bytes) -> str:
    # Most queries have only spaces to decode, and `unquote` is slow.
    raw = raw.replace(b"+", b" ").replace(b"%20", b" ")
    try:
        return (unquote_to_bytes(raw) if _PERCENT in raw else raw).decode()
    except UnicodeDecodeError:
        raise InvalidInput(
            "invalid_parameter", f"{raw[:80].decode('latin-1')!r} in the query string is not percent-encoded UTF-8."
        ) from None


def _items(text: str) -> list[str]:
    """A comma-separated list. The comma in a sort's `_geoPoint(lat,lng)` separates nothing."""
    return [item.strip() for item in _ITEM.findall(text) if not item.isspace()]


def _length(value: str | list[Any]) -> int:
    return len(value) if isinstance(value, str) else sum(map(_length, value))


def _is_list(annotation: Any) -> bool:
    members = get_args(annotation) if get_origin(annotation) in (Union, UnionType) else (annotation,)
    return all(member is NoneType or get_origin(member) is list for member in members)
