"""Output for people and for scripts. Results go to standard output; progress and remarks go to standard error."""

import json
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import msgspec

from clsi_client import Unauthenticated

# A terminal obeys these: escape sequences, and the marks that reverse the direction of text.
_COMMANDS = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")

Report = Callable[[str, float | None], None]  # what is being done, and the share of it that is done, if known


def printable(text: str) -> str:
    """The text with a terminal's commands spelled out, in a way that also leaves JSON valid."""
    return _COMMANDS.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def one_line(text: str) -> str:
    return printable(re.sub(r"\s+", " ", text))


def remark(text: str) -> None:
    print(one_line(text), file=sys.stderr)


def error_text(error: Exception) -> str:
    return f"{error} Give a key with --key or CLSI_KEY." if isinstance(error, Unauthenticated) else str(error)


def print_json(value: object) -> None:
    print(json.dumps(msgspec.to_builtins(value)), flush=True)


def write_json_lines(lines: bytes) -> None:
    """Pass on the service's own JSON, which has numbers as they were sent. `lines` ends at a line's end."""
    if sys.stdout.isatty():
        sys.stdout.write(printable(lines.decode().replace("\t", " ")))
    else:
        sys.stdout.buffer.write(lines)


def print_table(rows: Sequence[Sequence[str]]) -> None:
    cells = [[one_line(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        print("  ".join(map(str.ljust, row, widths)).rstrip())


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


@contextmanager
def progress() -> Iterator[Report]:
    """A progress bar, where a person is watching."""
    if not sys.stderr.isatty():
        yield lambda _label, _share: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    columns = BarColumn(), TaskProgressColumn(), TimeElapsedColumn(), TextColumn("{task.description}", markup=False)
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("", total=None)  # The bar pulses until it is given a total.
        yield lambda label, share: bar.update(
            task, description=one_line(label), completed=share, total=None if share is None else 1
        )
