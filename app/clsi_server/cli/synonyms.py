"""`clsi synonyms`."""

from pathlib import Path
from typing import Annotated

import typer

from clsi_server.cli.files import reading
from clsi_server.cli.options import DEFAULT_COLLECTION, DEFAULT_URL, AsJson, Collection, Encoding, Key, Url, connect
from clsi_server.cli.terminal import counted, one_line, print_json, remark
from clsi_server.formats.decoding import declared_encoding, encoding_warnings, read_lines
from clsi_server.formats.synonyms import read_synonyms


def synonyms(
    paths: Annotated[list[Path], typer.Argument(help="Solr synonym files, or WordNet's wn_s.pl or data.noun etc.")],
    replace: Annotated[bool, typer.Option("--replace", help="Drop the synonyms that the collection has.")] = False,
    encoding: Encoding = None,
    url: Url = DEFAULT_URL,
    key: Key = None,
    collection: Collection = DEFAULT_COLLECTION,
    as_json: AsJson = False,
) -> None:
    """Add groups of synonyms to a collection's settings. They hold from the rebuild that this queues."""
    loaded: list[list[str]] = []
    charset = encoding and declared_encoding(encoding)
    for path in paths:
        with reading(path) as file:
            found = read_synonyms(read_lines(file, charset))
            warnings = [*encoding_warnings(file, charset), *found.warnings]
        loaded += found.groups
        for warning in warnings:
            remark(f"Warning: {path}: {warning}")
    target = connect(url, key).collection(collection)
    # An empty change gives the settings, and creates the collection if it is new.
    kept = [] if replace else target.configure()["synonyms"]
    groups = list(dict.fromkeys(map(tuple, kept + loaded)))
    target.configure(synonyms=groups)
    if as_json:
        print_json({"loaded": len(loaded), "groups": len(groups)})
    else:
        print(one_line(f"Loaded {counted(len(loaded), 'group')} of synonyms; {collection!r} now has {len(groups):,}."))
