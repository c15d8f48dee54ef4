"""A SQL query's rows as documents."""

import sqlite3
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from decimal import Decimal
from itertools import chain
from pathlib import Path
from typing import Any
from urllib.parse import quote

import msgspec
import psycopg
import sqlalchemy as sa
from psycopg.abc import AdaptContext, Buffer
from psycopg.adapt import Loader
from psycopg.types.json import set_json_loads

from clsi_server.cli.pieces import Placed
from clsi_server.errors import InvalidInput
from clsi_server.formats.ids import id_fields, id_names
from clsi_server.formats.options import IdField

_FETCHED_ROWS = 500
_POSTGRES = "postgresql+psycopg"
_CONNECT_SECONDS = "10"
_FORMS = (
    "Write postgresql://user:password@host/database or sqlite:///file.db, with %40 for an @ in the user or password."
)


def _number(value: Decimal) -> msgspec.Raw | None:
    """With all its digits. JSON has no NaN or infinity."""
    return msgspec.Raw(format(value, "f")) if value.is_finite() else None


# Times become ISO 8601, UUIDs their text and bytes base64. What msgspec does not know, such as an inet, becomes text.
_encode = msgspec.json.Encoder(enc_hook=str, decimal_format=_number).encode
# A JSON column's numbers keep their digits too.
_decode = msgspec.json.Decoder(float_hook=msgspec.Raw).decode


@contextmanager
def open_rows(url: str, query: str, id_field: IdField) -> Iterator[Iterator[Placed]]:
    """The rows, fetched as they are read, in a transaction that is never committed."""
    address = _address(url)
    try:
        # With `no_parameters` the driver leaves a % in the query alone.
        with _engine(address).connect().execution_options(yield_per=_FETCHED_ROWS, no_parameters=True) as connection:
            if address.drivername == _POSTGRES:
                _adapt_postgres(connection.connection.driver_connection)
            result = connection.exec_driver_sql(query)
            names = list(result.keys())
            _check_columns(names, id_field)
            rows = enumerate(chain.from_iterable(result.partitions(_FETCHED_ROWS)), 1)
            yield ((f"row {number}", _encode(dict(zip(names, row, strict=True)))) for number, row in rows)
    except (sa.exc.SQLAlchemyError, UnicodeError, RecursionError) as error:
        cause = str(getattr(error, "orig", None) or error).strip()
        raise InvalidInput("unreadable_database", _without_passwords(cause, address)) from None


def _address(url: str) -> sa.URL:
    try:
        address = sa.make_url(url)
    except (sa.exc.ArgumentError, ValueError):
        address = None
    # After a stray @, the rest of a password would pass for the host, which errors quote.
    if address is None or (url.count("@") > 1 and address.get_backend_name() != "sqlite"):
        raise InvalidInput("invalid_url", f"The database's URL cannot be read. {_FORMS}")
    if address.drivername in ("postgres", "postgresql", _POSTGRES):
        return address.set(drivername=_POSTGRES, query={"connect_timeout": _CONNECT_SECONDS, **address.query})
    return address


def _engine(address: sa.URL) -> sa.Engine:
    arguments = {}
    if address.get_backend_name() == "sqlite":
        if "uri" not in address.query:  # Read-only: otherwise a mistyped name would create a file.
            path = Path(address.database or "").absolute()
            if not path.is_file():
                raise InvalidInput("unreadable_database", f"There is no database file {path}.")
            address = address.set(database=path.as_uri()).update_query_dict({"mode": "ro", "uri": "true"})
        # SQLite has only text for JSON and numbers for booleans, so the columns' declared types tell.
        for declared in ("json", "boolean", "bool", "date", "timestamp"):
            sqlite3.register_converter(declared, _boolean if "bool" in declared else _json_or_text)
        arguments = {"detect_types": sqlite3.PARSE_DECLTYPES | sqlite3.PARSE_COLNAMES}
    try:
        return sa.create_engine(address, poolclass=sa.NullPool, connect_args=arguments)
    except ImportError as error:
        raise InvalidInput(
            "missing_driver", f"This database needs its driver, {error.name}. Install it with pip."
        ) from None
    except ValueError:
        raise InvalidInput("invalid_url", "An option in the database's URL has a value that it cannot take.") from None


def _adapt_postgres(connection: Any) -> None:
    set_json_loads(_decode, connection)
    for name in ("date", "timestamp", "timestamptz"):
        connection.adapters.register_loader(name, _TimeLoader)


class _TimeLoader(Loader):
    """Reads `infinity` as null, where psycopg's own would fail."""

    def __init__(self, oid: int, context: AdaptContext | None = None) -> None:
        super().__init__(oid, context)
        own: Any = psycopg.adapters.get_loader(oid, self.format)
        self._load = own(oid, context).load

    def load(self, data: Buffer) -> object:
        return None if data in (b"infinity", b"-infinity") else self._load(data)


def _json_or_text(stored: bytes) -> object:
    """This also stands in for sqlite3's own converters of dates, which fail on most ways to write one."""
    try:
        return _decode(stored)
    except msgspec.DecodeError:
        return stored.decode(errors="replace")


def _boolean(stored: bytes) -> object:
    return stored == b"1" if stored in (b"0", b"1") else _json_or_text(stored)


def _check_columns(names: Sequence[str], id_field: IdField) -> None:
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InvalidInput("duplicate_column", f"Several columns are named {repeated[0]!r}. Rename them with AS.")
    if not id_fields(names, id_names(id_field)):
        raise InvalidInput(
            "missing_id",
            f"No column is named id. Select one AS id, or give id_field=NAME; the columns are {', '.join(names)}.",
        )


def _without_passwords(message: str, address: sa.URL) -> str:
    in_query = (values for name, values in address.normalized_query.items() if "password" in name.lower())
    for password in filter(None, [address.password, *chain.from_iterable(in_query)]):
        message = message.replace(password, "***").replace(quote(password, safe=""), "***")
    return message
