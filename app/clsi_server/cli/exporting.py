"""`clsi export`."""

import gzip
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import typer

from clsi_server.atomic import atomic_write
from clsi_server.cli.options import DEFAULT_COLLECTION, DEFAULT_URL, AsJson, Collection, Key, Url, connect
from clsi_server.cli.terminal import counted, one_line, print_json, progress, write_json_lines
from clsi_server.errors import InvalidInput


def export(
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="A file, gzipped if it ends in .gz; else standard output.")
    ] = None,
    filter: Annotated[str | None, typer.Option(help="Only the documents that pass this filter.")] = None,
    topic: Annotated[str | None, typer.Option(help="Only the documents of this topic.")] = None,
    url: Url = DEFAULT_URL,
    key: Key = None,
    collection: Collection = DEFAULT_COLLECTION,
    as_json: AsJson = False,
) -> None:
    """Write a collection's documents as NDJSON, which `clsi import` reads back under the same ids."""
    source = connect(url, key).collection(collection)
    blocks = source.export_lines(filter=filter, topic=topic)
    if output is None or str(output) == "-":
        for block in blocks:
            write_json_lines(block)
        return
    total = source.stats().documents
    try:
        count = _save(blocks, output, total)
    except OSError as error:
        raise InvalidInput("unwritable_file", f"{output}: {error.strerror}.") from None
    if as_json:
        print_json({"count": count, "path": str(output)})
    else:
        print(one_line(f"Exported {counted(count, 'document')} to {output}."))


def _save(blocks: Iterator[bytes], output: Path, total: int) -> int:
    """Return the number of documents written. An export that breaks off leaves an earlier file whole."""
    is_special = output.exists() and not output.is_file()  # a pipe or a device cannot be replaced
    count = 0
    with (
        output.open("wb") if is_special else atomic_write(output.resolve()) as raw,
        gzip.GzipFile(output.name, "wb", 3, raw) if output.suffix == ".gz" else nullcontext(raw) as file,
        progress() as report,
    ):
        for block in blocks:
            file.write(block)
            count += block.count(b"\n")
            report(counted(count, "document"), count / max(total, 1))
    return count
