"""Queries and their relevance judgments, as BEIR and TREC publish them."""

import html
import re
from collections.abc import Iterable, Iterator

from clsi_server.errors import InvalidInput
from clsi_server.formats.decoding import Source, read_lines
from clsi_server.formats.delimited import read_delimited
from clsi_server.formats.header import HEAD_ROWS, Row
from clsi_server.formats.ids import id_fields, read_id
from clsi_server.formats.json_text import JsonText
from clsi_server.formats.records import read_records
from clsi_server.limits import Limits

Qrels = dict[str, dict[str, int]]

_GRADE = re.compile(r"[-+]?\d{1,9}(?:\.0+)?(?:[eE]\+?0+)?")
_TOPIC = re.compile(r"<top(?:ic)?\b(.*?)(?=<top(?:ic)?\b|\Z)", re.DOTALL | re.IGNORECASE)
_NUMBER = re.compile(r"""(?:<num>\s*(?:Number:)?\s*|\bnumber=["'])([^\s<"']+)""", re.IGNORECASE)
_TITLE = re.compile(r"<(?:title|query)>\s*(?:Topic:)?([^<]*)", re.IGNORECASE)
# The names that a header may give the columns.
_QUERY = re.compile(r"_?id|(q|query|topic)([-_ ]?id)?", re.IGNORECASE)
_DOCUMENT = re.compile(r"(d|p|doc|document|corpus)([-_ ]?id|no)?", re.IGNORECASE)
_GRADE_NAME = re.compile(r"score|grade|rel|relevance|label", re.IGNORECASE)
_TEXT = re.compile(r"text|query|title", re.IGNORECASE)


def read_qrels(source: Source, charset: str | None = None) -> Qrels:
    """Rows of query, document and grade; TREC's have an unused column after the query. There may be a header."""
    qrels: Qrels = {}
    for line, cells in _judgment_rows(source, charset):
        if not (len(cells) in (3, 4) and all(cells) and _GRADE.fullmatch(cells[-1])):
            raise InvalidInput(
                "invalid_qrels",
                f"Line {line} is not a judgment: {' '.join(cells)[:60]!r}. "
                "Write QUERY DOCUMENT GRADE or QUERY 0 DOCUMENT GRADE, with a whole number as the grade.",
            )
        grade = int(float(cells[-1]))
        if qrels.setdefault(cells[0], {}).setdefault(cells[-2], grade) != grade:
            raise InvalidInput(
                "invalid_qrels", f"Line {line} gives {cells[-2]!r} a second grade for query {cells[0]!r}. Keep one."
            )
    if not qrels:
        raise InvalidInput("invalid_qrels", "It holds no judgments.")
    return qrels


def read_queries(source: Source, charset: str | None = None) -> dict[str, str]:
    """Query texts by id, from JSON with `_id` and `text`, TREC topics, or lines of an id and a text."""
    text = "".join(read_lines(source, charset))
    start = text.lstrip()[:1]
    if start in ("{", "["):
        entries = _json_queries(source, charset)
    elif start == "<":
        entries = _topics(text)
    else:
        entries = _query_rows(source, charset, "\t" if "\t" in text else None)
    queries: dict[str, str] = {}
    for query_id, query in entries:
        if queries.setdefault(query_id, query) != query:
            raise InvalidInput("invalid_queries", f"Two queries have the id {query_id!r}. Keep one.")
    if not queries:
        raise InvalidInput("invalid_queries", "It holds no queries.")
    return queries


def judged_queries(queries: dict[str, str], judged: Iterable[str]) -> dict[str, str]:
    """The texts of the judged ids that have one. TREC numbers a topic 051 and judges it as 51."""
    unpadded = {query_id.lstrip("0"): text for query_id, text in queries.items() if query_id.isdigit()}
    texts = ((query_id, queries.get(query_id, unpadded.get(query_id.lstrip("0")))) for query_id in judged)
    return {query_id: text for query_id, text in texts if text is not None}


def _judgment_rows(source: Source, charset: str | None) -> Iterator[Row]:
    """TREC parts its columns with any white space; other files are tables, whose ids may hold spaces."""
    for line, cells in _table_rows(source, charset, None, _QUERY, _DOCUMENT, _GRADE_NAME):
        yield line, cells if len(cells) >= 3 else " ".join(cells).split()


def _table_rows(source: Source, charset: str | None, delimiter: str | None, *wanted: re.Pattern[str]) -> Iterator[Row]:
    """The wanted columns, if a header names them. Otherwise every row, as it is."""
    rows = [
        (line, [cell.strip() for cell in cells])
        for line, cells in read_delimited(source, charset, delimiter, Limits()).filled_rows()
    ]
    for start, (_, cells) in enumerate(rows[:HEAD_ROWS], 1):
        columns = [next((n for n, name in enumerate(cells) if pattern.fullmatch(name)), -1) for pattern in wanted]
        if -1 not in columns and len(set(columns)) == len(wanted):
            return ((line, [cells[n] if n < len(cells) else "" for n in columns]) for line, cells in rows[start:])
    return (row for row in rows if not row[1][0].startswith("#"))


def _json_queries(source: Source, charset: str | None) -> Iterator[tuple[str, str]]:
    text, limits = JsonText(source, charset, Limits()), Limits()
    bodies = [body for piece in text.pieces() for body in piece]
    for index, value in enumerate(read_records(bodies, text.place, limits).values):
        fields, query = id_fields(value, ()), value.get("text")
        if not fields or not isinstance(query, str):
            raise InvalidInput("invalid_queries", f"The query at {text.place(index)} needs `_id` and a string `text`.")
        yield read_id(value[fields[0]], limits, f"query {index + 1}"), query


def _topics(text: str) -> Iterator[tuple[str, str]]:
    for position, topic in enumerate(_TOPIC.findall(text), 1):
        number, title = _NUMBER.search(topic), _TITLE.search(topic)
        if number is None or title is None:
            raise InvalidInput("invalid_queries", f"Topic {position} needs a <num> and a <title>.")
        yield number[1], " ".join(html.unescape(title[1]).split())


def _query_rows(source: Source, charset: str | None, delimiter: str | None) -> Iterator[tuple[str, str]]:
    for line, cells in _table_rows(source, charset, delimiter, _QUERY, _TEXT):
        if len(cells) < 2 or not all(cells[:2]) or any(cells[2:]):
            raise InvalidInput(
                "invalid_queries", f"Line {line} is not an id, a tab and a query: {' '.join(cells)[:60]!r}."
            )
        yield cells[0], cells[1]
