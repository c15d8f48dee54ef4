"""Queries and their relevance judgments, as BEIR and TREC publish them."""

import html
import re
from collections.abc import Iterable, Iterator

from clsi_server.errors import InvalidInput
from clsi_server.formats.decoding import Source, read_lines
from clsi_server.formats.delimited import read_delimited
from clsi_server.formats.ids import id_fields, read_id
from clsi_server.formats.json_text import JsonText
from clsi_server.formats.records import read_records
from clsi_server.limits import Limits

Qrels = dict[str, dict[str, int]]

_GRADE = re.compile(r"([-+]?\d{1,9})(?:\.0+)?")
_TOPIC = re.compile(r"<top(?:ic)?\b(.*?)(?=<top(?:ic)?\b|\Z)", re.DOTALL | re.IGNORECASE)
_NUMBER = re.compile(r"""(?:<num>\s*(?:Number:)?\s*|\bnumber=["'])([^\s<"']+)""", re.IGNORECASE)
_TITLE = re.compile(r"<(?:title|query)>\s*(?:Topic:)?([^<]*)", re.IGNORECASE)
_ID_HEADERS = {"id", "_id", "qid", "query-id", "query_id"}


def read_qrels(source: Source) -> Qrels:
    """Rows of query, document and grade; TREC's have an unused column after the query. There may be a header."""
    qrels: Qrels = {}
    for position, (line, cells) in enumerate(_judgment_rows(source)):
        grade = _GRADE.fullmatch(cells[-1]) if len(cells) in (3, 4) else None
        if grade is None and position == 0 and not any(map(str.isdigit, cells[-1])):
            continue
        if grade is None:
            raise InvalidInput(
                "invalid_qrels",
                f"Line {line} is not a judgment: {' '.join(cells)[:60]!r}. "
                "Write QUERY DOCUMENT GRADE or QUERY 0 DOCUMENT GRADE, with a whole number as the grade.",
            )
        if qrels.setdefault(cells[0], {}).setdefault(cells[-2], int(grade[1])) != int(grade[1]):
            raise InvalidInput(
                "invalid_qrels", f"Line {line} gives {cells[-2]!r} a second grade for query {cells[0]!r}. Keep one."
            )
    if not qrels:
        raise InvalidInput("invalid_qrels", "It holds no judgments.")
    return qrels


def read_queries(source: Source) -> dict[str, str]:
    """Query texts by id, from JSON with `_id` and `text`, TREC topics, or lines of an id and a text."""
    text = "".join(read_lines(source))
    start = text.lstrip()[:1]
    entries = _json_queries(source) if start in ("{", "[") else _topics(text) if start == "<" else _query_lines(text)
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


def _judgment_rows(source: Source) -> Iterator[tuple[int, list[str]]]:
    """TREC parts its columns with any white space; other files are tables, whose ids may hold spaces."""
    for line, row in read_delimited(source, None, None).filled_rows():
        cells = list(filter(None, map(str.strip, row)))
        if not cells[0].startswith("#"):
            yield line, cells if len(cells) >= 3 else " ".join(cells).split()


def _json_queries(source: Source) -> Iterator[tuple[str, str]]:
    text, limits = JsonText(source, None, Limits()), Limits()
    for index, value in enumerate(read_records(text.split(), text.place, limits).values):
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


def _query_lines(text: str) -> Iterator[tuple[str, str]]:
    for number, line in enumerate(text.split("\n"), 1):
        query_id, _, query = map(str.strip, line.partition("\t"))
        if line.strip() and not (query_id and query):
            raise InvalidInput("invalid_queries", f"Line {number} is not an id, a tab and a query: {line[:60]!r}.")
        if query and query_id.lower() not in _ID_HEADERS:
            yield query_id, query
