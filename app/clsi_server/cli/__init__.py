"""The `clsi` command. Commands import what is heavy only when they run, so that the clients start at once."""

import sys
from collections.abc import Callable

import typer

from clsi_server.errors import ServiceError

COMMANDS: dict[str, Callable[..., None]] = {}


def main() -> None:
    app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
    app.callback(help="A search service that learns your collection's own semantics.")(lambda: None)
    for name, command in COMMANDS.items():
        app.command(name)(command)
    try:
        app(prog_name="clsi")
    except ServiceError as error:
        sys.exit(f"Error: {error}")
