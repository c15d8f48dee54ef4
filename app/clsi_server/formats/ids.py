"""Which id a document has."""

import re
from collections import Counter
from collections.abc import Callable, Collection
from functools import partial
from itertools import product

import msgspec
from xxhash import xxh3_128_hexdigest

from clsi_server.errors import InvalidInput, did_you_mean
from clsi_server.formats.options import IdField
from clsi_server.formats.records import Records, Value, parse_body, shown
from clsi_server.limits import Limits

_HASH_LENGTH = 24
# Postgres cannot store NUL, and no URL's route matches a line end.
_CONTROL = re.compile(r"[\x00-\x1f]")
_MISSING = object()
# Every spelling of the usual id fields, each with its precedence.
_USUAL = {
    "".join(letters): precedence
    for name, start in (("id", 0), ("objectid", 10))
    for precedence, letters in enumerate(product(*zip(name, name.upper(), strict=True)), start)
}
_USUAL_NAMES = frozenset(_USUAL)
_canonical = msgspec.json.Encoder(order="sorted").encode


def id_names(id_field: IdField) -> tuple[str, ...]:
    if isinstance(id_field, str):
        return tuple(filter(None, map(str.strip, id_field.split(","))))
    return tuple(id_field or ())


def id_fields(fields: Collection[str], named: tuple[str, ...]) -> tuple[str, ...]:
    """The fields that make the id of a document which has `fields`; none where its id is generated."""
    if "_id" in fields:
        return ("_id",)
    if named:
        return named
    if "id" in fields:
        return ("id",)
    usual = _USUAL_NAMES.intersection(fields)
    return (min(usual, key=_USUAL.__getitem__),) if usual else ()


def read_id(value: object, limits: Limits, place: str) -> str:
    """An id from outside, as the string that the service knows it by."""
    return _checked(_as_text(value, None, lambda: place), limits, lambda: place)


class Identifier:
    """Gives ids to the documents of one request or one file, whose equal documents it counts across its pieces."""

    def __init__(self, id_field: IdField, limits: Limits, *, generate: bool = True) -> None:
        self._named = id_names(id_field)
        self._limits = limits
        self._generate = generate
        self._copies: dict[str, int] = {}
        self._used: Counter[tuple[str, ...]] = Counter()

    @property
    def id_field(self) -> str | list[str] | None:
        """Where most ids came from; None where they were generated."""
        fields = max(self._used, key=self._used.__getitem__, default=())
        return list(fields) if len(fields) > 1 else next(iter(fields), None)

    def identify(self, records: Records) -> list[str]:
        sources = [id_fields(value, self._named) for value in records.values]
        self._used.update(sources)
        ids = []
        for index, (value, fields) in enumerate(zip(records.values, sources, strict=True)):
            found = value.get(fields[0]) if len(fields) == 1 else None
            if type(found) is str and found:
                ids.append(found)
            elif type(found) is int:
                ids.append(str(found))
            elif fields:
                ids.append(_composed(value, fields, partial(records.place, index)))
            elif self._generate:
                ids.append(self._generated(value))
            else:
                raise InvalidInput(
                    "missing_id",
                    f"The document at {records.place(index)} has no id, so there is nothing to merge it into. "
                    "Give it `id` or `_id`, or name the field with id_field=NAME.",
                )
        # A character is at most 4 bytes, so most requests need no look at each id.
        if 4 * max(map(len, ids), default=0) > self._limits.id_bytes or _CONTROL.search("".join(ids)):
            for index, text in enumerate(ids):
                _checked(text, self._limits, partial(records.place, index))
        return ids

    def label_copies(self, ids: list[str], records: Records) -> list[bytes]:
        """Bodies that keep these ids in any request, where a later copy of a document would pass for the first."""
        return [
            _label(document_id, body) if "-" in document_id and not id_fields(value, self._named) else body
            for document_id, body, value in zip(ids, records.bodies, records.values, strict=True)
        ]

    def _generated(self, value: Value) -> str:
        digest = _digest(value)
        copy = self._copies[digest] = self._copies.get(digest, 0) + 1
        return digest if copy == 1 else f"{digest}-{copy}"


def with_id(document_id: str, body: bytes, id_field: IdField) -> bytes:
    """The body, with `_id` put first unless it has that id anyway, in a collection with this id_field or with none."""
    value = parse_body(body)
    if all(_own_id(value, named) == document_id for named in {(), id_names(id_field)}):
        return body
    return _label(document_id, body)


def _label(document_id: str, body: bytes) -> bytes:
    """A body that has no `_id`, with one."""
    rest = body[1:]
    return b'{"_id":' + msgspec.json.encode(document_id) + (b"" if rest.strip() == b"}" else b",") + rest


def unlabel(document_id: str, body: bytes, value: Value) -> bytes:
    """Take off an `_id` that only says which copy this is, so that a document comes back from an export unchanged."""
    start = b'{"_id":' + msgspec.json.encode(document_id)
    if document_id[_HASH_LENGTH : _HASH_LENGTH + 1] == "-" and body.startswith(start):
        rest = {name: field for name, field in value.items() if name != "_id"}
        if _digest(rest) == document_id[:_HASH_LENGTH]:
            plain = b"{" + body[len(start) :].lstrip().removeprefix(b",")
            if "_id" not in parse_body(plain):
                return plain
    return body


def _digest(value: Value) -> str:
    return xxh3_128_hexdigest(_canonical(value))[:_HASH_LENGTH]


def _own_id(value: Value, named: tuple[str, ...]) -> str | None:
    fields = id_fields(value, named)
    try:
        return _composed(value, fields, str) if fields else _digest(value)
    except InvalidInput:
        return None


def _composed(value: Value, fields: tuple[str, ...], place: Callable[[], str]) -> str:
    parts = []
    for name in fields:
        found = _lookup(value, name)
        if found is _MISSING:
            raise InvalidInput(
                "missing_id",
                f"The document at {place()} has no field {name!r}, which id_field names.{did_you_mean(name, value)}",
            )
        parts.append(_as_text(found, name, place))
    if len(parts) == 1:
        return parts[0]
    return ":".join(part.replace("%", "%25").replace(":", "%3A") for part in parts)


def _lookup(value: Value, name: str) -> object:
    """A field by its own name, or else by its path through nested objects."""
    if name in value:
        return value[name]
    found: object = value
    for step in name.split("."):
        found = found.get(step, _MISSING) if isinstance(found, dict) else _MISSING
    return found


def _as_text(value: object, name: str | None, place: Callable[[], str]) -> str:
    if type(value) is int or (type(value) is str and value):
        return str(value)
    if isinstance(value, dict) and list(value) == ["$oid"]:  # as MongoDB exports its ids
        return _as_text(value["$oid"], name, place)
    remedy = "Correct or remove it" if name in ("_id", None) else "Correct it, or name another field with id_field=NAME"
    raise InvalidInput(
        "invalid_id",
        f"The {repr(name) if name else 'id'} at {place()} is {shown(value)}, but an id is an integer or a string "
        f"that is not empty. {remedy}.",
    )


def _checked(text: str, limits: Limits, place: Callable[[], str]) -> str:
    if len(text.encode()) > limits.id_bytes:
        cause = f"is over the limit of {limits.id_bytes} bytes. Use a shorter one"
    elif _CONTROL.search(text):
        cause = "holds a control character, such as NUL, a tab or a line end. Remove it"
    else:
        return text
    raise InvalidInput("invalid_id", f"The id {shown(text)} at {place()} {cause}.")
