"""The `clsi` command. Only the command that runs is imported, and what is heavy only as it runs, to start at once."""

import io
import pkgutil
import sys

import typer

from clsi_client import ClsiError
from clsi_server.cli.terminal import error_text, printable
from clsi_server.errors import ServiceError

_COMMANDS = {
    **{name: f"server:{name}" for name in ("serve", "worker", "migrate", "backup", "restore")},
    "import": "importing:import_files",
    "sync": "syncing:sync",
    "export": "exporting:export",
    "search": "searching:search",
    "reindex": "status:reindex",
    "status": "status:status",
    "synonyms": "synonyms:synonyms",
    "evaluate": "evaluating:evaluate",
    "mcp": "assisting:mcp",
}


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # documents hold letters that a locale may lack
    app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
    app.callback(help="A search service that learns your collection's own semantics.")(lambda: None)
    for name in _COMMANDS.keys() & sys.argv[1:2] or _COMMANDS:
        app.command(name)(pkgutil.resolve_name(f"{__name__}.{_COMMANDS[name]}"))
    try:
        app(prog_name="clsi")
    except (ServiceError, ClsiError) as error:
        sys.exit(printable(f"Error: {error_text(error)}"))
