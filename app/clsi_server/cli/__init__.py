"""The `clsi` command. Commands import what is heavy only when they run, so that the clients start at once."""

import io
import sys
from collections.abc import Callable

import typer

from clsi_server.cli.evaluating import evaluate
from clsi_server.cli.exporting import export
from clsi_server.cli.importing import import_files
from clsi_server.cli.searching import search
from clsi_server.cli.server import backup, migrate, restore, serve, worker
from clsi_server.cli.status import reindex, status
from clsi_server.cli.synonyms import synonyms
from clsi_server.cli.terminal import printable
from clsi_server.errors import ServiceError

_WITH_DATABASE: list[Callable[..., None]] = [serve, worker, migrate, backup, restore]
_WITH_SERVICE: list[Callable[..., None]] = [import_files, export, search, reindex, status, synonyms, evaluate]


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # documents hold letters that a locale may lack
    app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
    app.callback(help="A search service that learns your collection's own semantics.")(lambda: None)
    for command in (*_WITH_DATABASE, *_WITH_SERVICE):
        app.command("import" if command is import_files else None)(command)
    try:
        app(prog_name="clsi")
    except ServiceError as error:
        sys.exit(printable(f"Error: {error}"))
