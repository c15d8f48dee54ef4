"""`clsi backup` and `clsi restore`. They use the database that `clsi serve` would, and need no running service."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from clsi_server.cli.terminal import counted

if TYPE_CHECKING:
    from clsi_server.service.backups import Contents


def backup(file: Annotated[Path, typer.Argument(dir_okay=False, help="Such as clsi.ndjson.gz.")]) -> None:
    """Save every collection's documents and settings, and the keys. The service can keep running."""
    from clsi_server.server.startup import configure

    config = configure()

    from clsi_server.service import backups
    from clsi_server.service.storage import for_command

    with for_command(config) as storage:
        storage.check_schema()
        typer.echo(f"Saved {_described(backups.back_up(storage, file))} to {file}.")


def restore(
    file: Annotated[Path, typer.Argument(dir_okay=False, exists=True, help="A file from `clsi backup`.")],
    replace: Annotated[bool, typer.Option("--replace", help="First remove every collection and key.")] = False,
) -> None:
    """Fill a database, SQLite or Postgres, from a backup of either."""
    from clsi_server.server.startup import configure

    config = configure()

    from clsi_server.service import backups, migrate
    from clsi_server.service.storage import for_command

    migrate(config)
    with for_command(config) as storage:
        contents = backups.restore(storage, file, replace=replace)
    typer.echo(f"Restored {_described(contents)}. The worker will rebuild the indexes.")


def _described(contents: "Contents") -> str:
    documents, collections = counted(contents.documents, "document"), counted(contents.collections, "collection")
    return f"{documents} in {collections}, and {counted(contents.keys, 'key')}"
