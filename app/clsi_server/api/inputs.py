"""Query strings and JSON bodies, read into pydantic models."""

import codecs
import re
from types import NoneType, UnionType
from typing import Any, Union, get_args, get_origin
from urllib.parse import unquote_to_bytes

from pydantic import BaseModel, ValidationError

from clsi_server.api.call import Call
from clsi_server.errors import InvalidInput, TooLarge, UnsupportedMedia
from clsi_server.formats.upload import decompress
from clsi_server.limits import Limits
from clsi_server.validation import Parameters, refusal, unknown_name

_PERCENT = ord("%")
_ITEM = re.compile(r"(?:_geoPoint\([^()]*\)|[^,])+")
_MOST_VALUES, _MOST_TRUSTED_VALUES = 25_000, 2_000_000
_VALUE = re.compile(rb'"(?:[^"\\]++|\\.)*+"?|[\[{]|[^\s,:\[\]{}"]+')
_JSON = re.compile(rb"application/([\w.-]+\+)?json\s*(;|$)", re.IGNORECASE)


class QueryReader:
    """Reads query strings into one model. A list may be comma-separated, or repeated."""

    def __init__(self, model: type[BaseModel]) -> None:
        self._lists = {name for name, field in model.model_fields.items() if _is_list(field.annotation)}
        self._names = {name.encode(): name for name in model.model_fields}
        self._validate = model.__pydantic_validator__.validate_python
        self._takes_any = not issubclass(model, Parameters)

    def parse(self, query_string: bytes) -> dict[str, Any]:
        """The values by name. Refuses unknown and repeated names, and text that is not UTF-8."""
        if self._takes_any:
            return {}
        values: dict[str, Any] = {}
        for pair in filter(None, query_string.split(b"&")):
            raw_name, _, raw_value = pair.partition(b"=")
            name, value = self._names.get(raw_name) or self._other_name(raw_name), _unquoted(raw_value)
            if name in self._lists:
                values.setdefault(name, []).extend(_items(value))
            elif name in values:
                raise InvalidInput("invalid_parameter", f"The parameter {name!r} is given twice. Give it once.")
            else:
                values[name] = value
        return values

    def validate(self, values: dict[str, Any]) -> Any:
        try:
            return self._validate(values, strict=False)
        except ValidationError as error:
            raise refusal(error, self._names.values(), "parameter") from None

    def _other_name(self, raw: bytes) -> str:
        if (name := _unquoted(raw)) not in self._names.values():
            raise unknown_name(name, self._names.values(), "parameter")
        return name


def split_lists(values: dict[str, Any]) -> dict[str, Any]:
    """Split at commas the lists in a query string that FastAPI has read."""
    return values | {name: _items(",".join(value)) for name, value in values.items() if isinstance(value, list)}


async def read_body(call: Call, model: type[BaseModel], *, trusted: bool = False) -> BaseModel:
    """A `trusted` caller may send a large body, which is parsed on a thread. Search keys are often public."""
    require_json(call)
    most_bytes = call.limits.body_bytes if trusted else call.limits.request_bytes
    body = await call.body(most_bytes)
    if most_bytes > call.limits.request_bytes:
        most_values = getattr(model, "most_values", _MOST_TRUSTED_VALUES)
        return await call.run("writes", parse_body, call, model, body, most_bytes, most_values)
    return parse_body(call, model, body, most_bytes)


def parse_body(
    call: Call, model: type[BaseModel], body: bytes, most_bytes: int, most_values: int | None = _MOST_VALUES
) -> BaseModel:
    """Validation holds the GIL for a time that grows with the number of values, so that number is limited."""
    body = decompress(body, call.header(b"content-encoding"), most_bytes)
    # Counted in Python, not by `islice`, which would hold the GIL too.
    if most_values and len(body) > most_values and any(n == most_values for n, _ in enumerate(_VALUE.finditer(body))):
        raise TooLarge("body_too_large", f"The body has more than {most_values:,} JSON names and values. Send fewer.")
    try:
        return model.model_validate_json(body.removeprefix(codecs.BOM_UTF8))
    except ValidationError as error:
        known = (field.alias or name for name, field in model.model_fields.items())
        raise refusal(error, known, "parameter") from None


def require_json(call: Call) -> None:
    if not _JSON.match(call.headers.get(b"content-type", b"")):
        raise UnsupportedMedia(
            "unsupported_media_type", "The body must be JSON. Add the header -H 'Content-Type: application/json'."
        )


def refuse_body(call: Call) -> None:
    """Parameters in a body that nothing reads would be ignored in silence. Some clients always send `{}` or `null`."""
    if (length := call.headers.get(b"content-length")) and int(length) > len(b"null"):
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
