"""The commands that open the database themselves: `serve`, `worker`, `migrate`, `backup` and `restore`."""

import logging
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from clsi_server.cli.terminal import counted

if TYPE_CHECKING:
    from clsi_server.service.backups import Contents

log = logging.getLogger(__name__)

_MOST_PROCESSES = 8


def serve(
    host: Annotated[
        str, typer.Option(help="The address to listen on. Beyond loopback needs CLSI_ADMIN_KEY.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = 8000,
    processes: Annotated[
        int | None, typer.Option(min=1, max=256, help="API processes.", show_default="the usable cores, at most 8")
    ] = None,
    with_worker: Annotated[bool, typer.Option("--worker/--no-worker", help="Run the background worker too.")] = True,
) -> None:
    """Migrate the database, serve the API, and run the background worker."""
    from clsi_server.server.sockets import listen, url_of
    from clsi_server.server.startup import configure, prepare
    from clsi_server.server.supervisor import supervise

    config = configure()

    from joblib import cpu_count  # It imports numpy, which must come after `configure`.

    count = processes or min(cpu_count(), _MOST_PROCESSES)
    listeners = listen(host, port, count, loopback_only=not config.admin_key)
    children = prepare(config, listeners, with_worker=with_worker)
    log.info("serving", extra={"url": url_of(listeners[0]), "data_dir": config.data_dir})
    supervise(children, config.log_level)


def worker() -> None:
    """Run the background worker alone."""
    from clsi_server.server.startup import configure, load_kernels
    from clsi_server.server.supervisor import run_until_signalled

    config = configure()

    from clsi_server.worker import work

    load_kernels()
    run_until_signalled(partial(work, config))


def migrate() -> None:
    """Bring the database's tables up to this release."""
    from clsi_server.server.startup import configure

    config = configure()

    from clsi_server import service

    service.migrate(config)
    typer.echo("The database is up to date.")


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
