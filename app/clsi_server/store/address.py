"""Reading CLSI_DATABASE_URL."""

import re

import sqlalchemy as sa

from clsi_server.errors import Misconfigured

_FORMS = "Write postgresql://user:password@host/database or sqlite:///path/to/file.db."
# libpq's `user:password@one:5432,two:5433/database`. SQLAlchemy reads several hosts only from the options.
_SEVERAL_HOSTS = re.compile(r"(postgres[\w+]*://(?:[^:/]*(?::[^@]*)?@)?+)([^/?]*,[^/?]*)(.*)")


def parse_address(url: str, postgres_defaults: dict[str, str]) -> sa.URL:
    """The URL with our driver, and the options that it leaves out."""
    address = _with_driver(_split(url), postgres_defaults)
    try:
        address.get_dialect()().create_connect_args(address)
    except (sa.exc.ArgumentError, TypeError, ValueError) as error:
        raise Misconfigured("invalid_database_url", f"CLSI_DATABASE_URL has a bad option: {error}.") from None
    return address


def _split(url: str) -> sa.URL:
    several = _SEVERAL_HOSTS.fullmatch(url)
    try:
        address = sa.make_url(several[1] + several[3] if several else url)
        servers = [sa.make_url(f"postgresql://{each}") for each in several[2].split(",")] if several else []
    except (sa.exc.ArgumentError, ValueError):
        message = f"CLSI_DATABASE_URL is not a URL, or has a port that is no number. {_FORMS}"
        raise Misconfigured("invalid_database_url", message) from None
    if not servers:
        return address
    hosts = ",".join(server.host or "" for server in servers)
    ports = ",".join(str(server.port or "") for server in servers)
    # Left to itself, libpq takes the first host that answers, though it be a standby that lags and cannot write.
    options = {"host": hosts, "port": ports, "target_session_attrs": "read-write"}
    return address.set(host=hosts, query={**options, **address.query})


def _with_driver(address: sa.URL, postgres_defaults: dict[str, str]) -> sa.URL:
    backend = address.get_backend_name()
    if backend in ("postgres", "postgresql"):
        return address.set(drivername="postgresql+psycopg", query={**postgres_defaults, **address.query})
    if backend == "sqlite" and address.database not in (None, "", ":memory:"):
        return address.set(drivername="sqlite")
    raise Misconfigured("invalid_database_url", f"CLSI_DATABASE_URL names neither Postgres nor a SQLite file. {_FORMS}")
