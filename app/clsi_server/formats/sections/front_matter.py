"""The YAML or TOML at the start of a Markdown file."""

import json
import re
import tomllib
from datetime import date, time
from typing import Any

import yaml

_FRONT_MATTER = re.compile(r"\s*?^(---|\+\+\+) *\n(?!\n)(.*?)^(?:\1|\.\.\.) *$", re.DOTALL | re.MULTILINE)
_MOST_CHARACTERS = 20_000  # every section of the page gets a copy
_TOO_LONG = f"it is longer than {_MOST_CHARACTERS:,} characters"


def split_front_matter(text: str) -> tuple[dict[str, Any], str, tuple[str, ...]]:
    """The fields, the rest of the text, and any warnings."""
    found = _FRONT_MATTER.match(text)
    if not found:
        return {}, text, ()
    try:
        if len(found[2]) > _MOST_CHARACTERS:
            raise ValueError(_TOO_LONG)
        fields = _as_json(tomllib.loads(found[2]) if found[1] == "+++" else yaml.safe_load(found[2]))
    except (yaml.YAMLError, ValueError, TypeError, RecursionError) as error:
        cause = " ".join(str(error).split())
        return {}, f"{found[2]}\n{text[found.end() :]}", (f"Its front matter was read as text: {cause}.",)
    # Anything else is text between two rules.
    return (fields or {}, text[found.end() :], ()) if isinstance(fields, dict | None) else ({}, text, ())


def _as_json(value: object) -> Any:
    """Encoded bit by bit, as a few of YAML's aliases can stand for gigabytes."""
    encoded = ""
    for part in json.JSONEncoder(ensure_ascii=False, allow_nan=False, default=_as_text).iterencode(value):
        encoded += part
        if len(encoded) > 2 * _MOST_CHARACTERS:
            raise ValueError(_TOO_LONG)
    return json.loads(encoded.encode())


def _as_text(value: object) -> str:
    return value.isoformat() if isinstance(value, date | time) else str(value)
