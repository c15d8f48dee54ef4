"""`clsi sync`: making a collection equal to a source."""

import time
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile
from typing import Annotated

import typer

import clsi_client
from clsi_server.cli import read_options as how
from clsi_server.cli.files import find_files
from clsi_server.cli.ledger import Ledger, scratch_errors
from clsi_server.cli.options import DEFAULT_COLLECTION, DEFAULT_URL, AsJson, Collection, Encoding, Key, Url, connect
from clsi_server.cli.outcome import Outcome
from clsi_server.cli.pieces import ReadOptions
from clsi_server.cli.reading import Reader
from clsi_server.cli.terminal import Report, counted, error_text, one_line, print_json, progress, remark
from clsi_server.cli.writing import Comparer, Writer
from clsi_server.durations import seconds_of
from clsi_server.errors import Conflict, InvalidInput, ServiceError
from clsi_server.formats.options import UploadOptions

_LONGEST_INTERVAL = seconds_of("30d")


@dataclass
class Synced(Outcome):
    written: int = 0
    deleted: int = 0


@dataclass(frozen=True)
class Sync:
    """A source and its collection. Each `run` compares them afresh: nothing is remembered between runs."""

    collection: clsi_client.Collection
    options: ReadOptions
    read: Callable[[Reader], None]
    force: bool

    def run(self) -> Synced:
        outcome = Synced()
        try:
            with progress() as report, scratch_errors(), closing(Ledger()) as ledger:
                report("Reading the collection", None)
                with suppress(clsi_client.NotFound):
                    ledger.hold(self.collection.digests())
                (self._update if ledger.held else self._fill)(ledger, outcome, report)
        except BaseException:
            outcome.print_remarks()
            raise
        return outcome

    def _fill(self, ledger: Ledger, outcome: Synced, report: Report) -> None:
        """An empty collection has nothing to lose, so it is written while the source is read."""
        writer = Writer(self.collection, ledger, outcome)
        self.read(Reader(writer, self.options, report))
        outcome.written = outcome.count
        if outcome.revision is None and not outcome.failed:
            outcome.revision = self.collection.add([]).revision  # An empty source still makes the collection.

    def _update(self, ledger: Ledger, outcome: Synced, report: Report) -> None:
        with TemporaryFile() as spool:
            comparer = Comparer(self.collection, ledger, outcome, spool)
            self.read(Reader(comparer, self.options, report))
            gone = ledger.count_gone()
            # Refuse before any write. With a wrong source's documents added, a second run would find under half gone.
            if 2 * gone > ledger.held and not (self.force or outcome.failed):
                raise Conflict(
                    "too_many_deletions",
                    f"This would delete {gone:,} of the {counted(ledger.held, 'document')} in "
                    f"{self.collection.name!r}, so nothing was changed. If the source is right, add --force.",
                )
            comparer.send_differences(report)
        outcome.written = comparer.written
        if gone and not outcome.failed:
            report(f"Deleting {counted(gone, 'document')}", None)
            deleted = self.collection.delete(ledger.gone())
            outcome.deleted, outcome.revision = deleted.count, deleted.revision


def sync(
    source: Annotated[
        str, typer.Argument(envvar="CLSI_SOURCE", help="A folder, a file, or a database's URL with --query.")
    ],
    query: Annotated[str | None, typer.Option(help="The SELECT whose rows are the documents.")] = None,
    force: Annotated[bool, typer.Option("--force", help="Delete even over half of the collection.")] = False,
    every: Annotated[str | None, typer.Option(help="Repeat after each such pause, as in 10s, 5m or 1h.")] = None,
    added: how.Added = None,
    id_field: how.IdField = None,
    types: how.Types = None,
    date_order: how.Dates = None,
    decimal: how.Decimals = None,
    header: how.Header = None,
    columns: how.Columns = None,
    kind: how.Kind = None,
    encoding: Encoding = None,
    sheet: how.Sheet = None,
    sections: how.Sections = False,
    exclude: how.Exclude = None,
    url: Url = DEFAULT_URL,
    key: Key = None,
    collection: Collection = DEFAULT_COLLECTION,
    as_json: AsJson = False,
) -> None:
    """Make a collection equal to a folder, a file or a SQL query: write what changed, and delete what is gone."""
    upload = UploadOptions(id_field, date_order, decimal, types, header=header, columns=columns)
    options = how.read_options(upload, encoding, sheet, added, sections)
    pause = None if every is None else _seconds(every)
    # No message quotes the source before it is known to be a path: a URL may hold a password.
    if ("://" in source) != (query is not None) or not source:
        message = (
            "Give a folder or a file alone, or a database's URL with --query, as in: sqlite:///app.db --query SQL."
        )
        raise InvalidInput("invalid_option", message)
    if query is not None and (upload != UploadOptions(id_field) or any((kind, encoding, sheet, sections, exclude))):
        raise InvalidInput("invalid_option", "Of the options for reading, a query takes only --id-field and --set.")
    if pause and query is None and (source == "-" or Path(source).is_fifo()):
        raise InvalidInput("invalid_option", "A pipe can be read only once, so it cannot be synced with --every.")

    def read(reader: Reader) -> None:
        if query is None:
            reader.read_files(find_files([Path(source)], exclude or [], sections=sections), kind)
        else:
            reader.read_rows(source, query)

    job = Sync(connect(url, key).collection(collection), options, read, force)
    if pause:
        _repeat(job, pause, as_json)
    outcome = job.run()
    _print(outcome, collection, as_json)
    raise typer.Exit(1 if outcome.failed else 0)


def _repeat(job: Sync, pause: float, as_json: bool) -> None:
    """Never returns. A run that changes nothing is printed only if it is the first, or the first after a failure."""
    was_well = False
    while True:
        try:
            outcome = job.run()
            if outcome.written or outcome.deleted or outcome.failed or not was_well:
                _print(outcome, job.collection.name, as_json)
            was_well = not outcome.failed
        except (ServiceError, clsi_client.ClsiError) as error:
            remark(f"Error: {error_text(error)}")
            was_well = False
        time.sleep(pause)


def _seconds(interval: str) -> float:
    seconds = seconds_of(interval.strip(), ("ms", "", "s", "m", "h", "d"))
    if not 0 < seconds <= _LONGEST_INTERVAL:
        raise InvalidInput("invalid_option", f"--every {interval!r} is not a pause such as 10s, 5m or 1h, up to 30d.")
    return seconds


def _print(outcome: Synced, collection: str, as_json: bool) -> None:
    outcome.print_remarks()
    if as_json:
        print_json(outcome)
        return
    if outcome.failed:
        summary = f"The sync of {collection!r} is incomplete: {outcome.written:,} written, and nothing deleted."
    else:
        changes = f"{outcome.written:,} written, {outcome.deleted:,} deleted"
        summary = f"Synced {counted(outcome.count, 'document')} to {collection!r}: {changes}."
    print(one_line(summary), flush=True)
