"""The options that the commands share, and their client of a running service."""

import logging
from typing import Annotated

import typer

from clsi_client import Client
from clsi_client.connection import DEFAULT_URL as DEFAULT_URL
from clsi_server.cli.terminal import remark

DEFAULT_COLLECTION = "default"

Url = Annotated[str, typer.Option("--url", envvar="CLSI_URL", help="The service's address.")]
Key = Annotated[str | None, typer.Option("--key", envvar="CLSI_KEY", help="A key, if the service needs one.")]
Collection = Annotated[str, typer.Option("--collection", "-c", help="The collection's name.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, for scripts.")]
Encoding = Annotated[str | None, typer.Option(help="The text's encoding, where it is guessed wrongly.")]

_TIMEOUT_SECONDS = 900
_RETRY_SECONDS = 60  # long enough for the service to restart


class _Remarks(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        remark(record.getMessage())


def connect(url: str, key: str | None) -> Client:
    """A client whose retries and warnings are told on standard error."""
    log = logging.getLogger("clsi_client")
    log.handlers, log.propagate = [_Remarks()], False
    return Client(url, key, timeout=_TIMEOUT_SECONDS, retry_seconds=_RETRY_SECONDS)
