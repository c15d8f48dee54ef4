"""Synonym files: Solr's format, and WordNet's synsets as Prolog facts (wn_s.pl) or database files (data.noun)."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from clsi_server.errors import InvalidInput

_FACT = re.compile(r"s\((\d+), ?\d+, ?'(.*)', ?[nvasr](?:, ?\d+){0,2}\)\.")
_SYNSET = re.compile(r"\d{8} \d\d [nvasr] ([0-9a-f]{2}) (.*)")
_LICENCE = re.compile(r"  \d+ ")
_POSITION = re.compile(r"\((?:a|p|ip)\)$")  # where an adjective may stand
_SOLR_TOKEN = re.compile(r"\\.|=>|.")

_Line = tuple[int, str]


@dataclass(frozen=True)
class Synonyms:
    groups: list[list[str]]
    warnings: list[str]


def read_synonyms(lines: Iterable[str]) -> Synonyms:
    """The groups of two or more words or phrases. The first entry shows which format the file has."""
    entries = [(number, line.strip()) for number, line in enumerate(lines, 1) if _is_entry(line)]
    first = entries[0][1] if entries else ""
    warnings: list[str] = []
    if _FACT.fullmatch(first):
        groups = _facts(entries)
    elif _SYNSET.fullmatch(first):
        groups = [_synset(entry) for entry in entries]
    else:
        groups = [_solr_rule(entry) for entry in entries]
        warnings = list(_solr_warnings(entries, groups))
    distinct = (tuple(dict.fromkeys(group)) for group in groups)
    groups = [list(group) for group in dict.fromkeys(distinct) if len(group) > 1]
    if not groups:
        raise InvalidInput("invalid_synonyms", "It holds no synonyms. Write a group on each line: tv, television")
    return Synonyms(groups, warnings)


def _is_entry(line: str) -> bool:
    return (
        bool(line.strip())
        and not line.lstrip().startswith("#")
        and not (_LICENCE.match(line) and line.endswith("  \n"))
    )


def _matched(pattern: re.Pattern[str], entry: _Line) -> re.Match[str]:
    match = pattern.fullmatch(entry[1])
    if match is None:
        raise InvalidInput(
            "invalid_synonyms", f"Line {entry[0]} is not a WordNet entry like the first: {entry[1][:60]!r}."
        )
    return match


def _facts(entries: list[_Line]) -> list[list[str]]:
    synsets = defaultdict(list)
    for entry in entries:
        synset, word = _matched(_FACT, entry).groups()
        synsets[synset].append(_lemma(word.replace("''", "'")))
    return list(synsets.values())


def _synset(entry: _Line) -> list[str]:
    count, rest = _matched(_SYNSET, entry).groups()
    return [_lemma(word) for word in rest.split()[: 2 * int(count, 16) : 2]]


def _lemma(word: str) -> str:
    return _POSITION.sub("", word).replace("_", " ")


def _solr_rule(entry: _Line) -> list[str]:
    tokens = _SOLR_TOKEN.findall(entry[1])
    if tokens.count("=>") > 1:
        raise InvalidInput("invalid_synonyms", f"Line {entry[0]} has more than one =>. Give each rule its own line.")
    members = "".join("\n" if token in (",", "=>") else token[-1] for token in tokens).split("\n")
    return list(filter(None, (" ".join(member.split()) for member in members)))


def _solr_warnings(entries: list[_Line], groups: list[list[str]]) -> Iterator[str]:
    if mappings := [number for number, line in entries if "=>" in line]:
        yield f"Rules with => ({len(mappings)}, first at line {mappings[0]}) hold both ways, as a group is one concept."
    if alone := [number for (number, _), group in zip(entries, groups, strict=True) if len(group) < 2]:
        yield f"Lines with no comma between synonyms ({len(alone)}, first at line {alone[0]}) were skipped."
