"""What a collection may be called."""

import re

from clsi_server.errors import InvalidInput

DEFAULT = "default"

PATTERN = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}")


def checked(name: str) -> str:
    if not PATTERN.fullmatch(name):
        raise InvalidInput(
            "invalid_collection_name",
            f"{name[:100]!r} cannot name a collection. Use 1 to 64 letters, digits, hyphens and underscores, "
            "starting with a letter or a digit.",
        )
    return name
