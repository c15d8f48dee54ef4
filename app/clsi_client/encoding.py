"""Python values as JSON, paths and query strings."""

from collections.abc import Mapping
from datetime import date
from typing import Any
from urllib.parse import quote, urlencode

import msgspec

from clsi_client.errors import InvalidInput


def _plain(value: Any) -> object:
    """What msgspec does not know: numpy's arrays and numbers, pandas' times, pydantic's models and other mappings."""
    if hasattr(value, "tolist"):
        return value.tolist()
    if hasattr(value, "model_dump"):
        return value.model_dump()
    if isinstance(value, date):
        return value.isoformat() if value == value else None  # pandas' missing time is unequal to itself
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"JSON cannot hold a {type(value).__name__}")


encode = msgspec.json.Encoder(enc_hook=_plain, decimal_format="number").encode


def quote_value(value: str | int) -> str:
    """A value for a filter, in which nothing that it holds is read as syntax."""
    return '"' + str(value).replace("\\", "\\\\").replace('"', '\\"') + '"'


def given(values: Mapping[str, object]) -> dict[str, object]:
    """None leaves a parameter to its default."""
    return {name: value for name, value in values.items() if value is not None}


def query_string(parameters: Mapping[str, object]) -> str:
    """A list repeats its name, but a vector is one value."""
    pairs = [
        (name, item if isinstance(item, str) else encode(item))
        for name, value in given(parameters).items()
        for item in (value if isinstance(value, list | tuple) and name != "vector" else [value])
    ]
    return f"?{urlencode(pairs, errors='surrogateescape')}" if pairs else ""


def in_path(id: str | int) -> str:
    # Left as they are, the ids `.` and `..` would be read as steps in the path.
    return quote(str(id), safe="", errors="replace").replace(".", "%2E")


def segment(name: str, code: str) -> str:
    """A name as one step of a path. The service decodes a slash before it routes, so that one would reach elsewhere."""
    if not name or "/" in name:
        raise InvalidInput(code, f"{name[:200]!r} cannot be a name or an id here: it is empty or holds a slash.")
    return in_path(name)
