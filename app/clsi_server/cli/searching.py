"""`clsi search`."""

import html
import json
import re
from contextlib import suppress
from typing import Annotated, Any

import typer

import clsi_client
from clsi_server.cli.options import DEFAULT_COLLECTION, DEFAULT_URL, AsJson, Collection, Key, Url, connect
from clsi_server.cli.terminal import counted, one_line, remark, write_json_lines
from clsi_server.errors import InvalidInput

# For a hit that lacks the collection's title field, and for a confined key, which may not read /stats.
_TITLE_NAMES = ("title", "headline", "name", "heading")
_MARK = re.compile(r"</?mark>")
_WIDTH = 200


def search(
    words: Annotated[list[str] | None, typer.Argument(help="The query; none lists all documents.")] = None,
    mode: Annotated[str | None, typer.Option(help="hybrid, semantic or keyword.")] = None,
    limit: Annotated[int, typer.Option("--limit", "-n", help="How many hits.")] = 10,
    offset: Annotated[int, typer.Option(help="How many hits to pass over.")] = 0,
    filter: Annotated[str | None, typer.Option(help="As in 'year >= 1990 AND genres = Drama'.")] = None,
    sort: Annotated[str | None, typer.Option(help="As in year:desc,title:asc.")] = None,
    facets: Annotated[str | None, typer.Option(help="Fields whose values to count, with commas.")] = None,
    fields: Annotated[str | None, typer.Option(help="Fields to show, with commas.")] = None,
    others: Annotated[
        list[str] | None, typer.Option("--param", metavar="NAME=VALUE", help="Any other parameter of a search.")
    ] = None,
    url: Url = DEFAULT_URL,
    key: Key = None,
    collection: Collection = DEFAULT_COLLECTION,
    as_json: AsJson = False,
) -> None:
    """Search a collection."""
    parameters: dict[str, object] = {"q": " ".join(words or []), "mode": mode, "limit": limit, "offset": offset}
    parameters |= {"filter": filter, "sort": sort, "facets": facets, "fields": fields}
    parameters["highlight"] = None if as_json or fields or not words else "true"
    for other in others or []:
        name, equals, value = other.partition("=")
        parameters[name] = value
        if not (name and equals):
            raise InvalidInput("invalid_option", f"--param {other!r} is not NAME=VALUE, as in --param match=all.")
    client = connect(url, key)
    searched = client.collection(collection)
    answer = client.get_json(f"{searched.path}/search", parameters)
    parsed = json.loads(answer)
    for warning in parsed.get("warnings", []):
        remark(f"Warning: {warning}")
    if as_json:
        write_json_lines(answer + b"\n")
    else:
        _print_answer(parsed, offset, _title_field(searched))


def _title_field(collection: clsi_client.Collection) -> str | None:
    with suppress(clsi_client.ClsiError):
        return collection.stats().title
    return None


def _print_answer(answer: dict[str, Any], offset: int, title_field: str | None) -> None:
    for typed, corrected in answer.get("corrections", {}).items():
        print(one_line(f"Searched for {corrected!r} in place of {typed!r}."))
    for position, hit in enumerate(answer["hits"], offset + 1):
        _print_hit(position, hit, title_field)
    for name, facet in answer.get("facets", {}).items():
        counts = ", ".join(f"{_text(entry['value'])} ({entry['count']:,})" for entry in facet["values"])
        print(one_line(f"{name}: {counts}{', …' if facet.get('truncated') else ''}"))
    total = f"{'' if answer['total_exact'] else 'at least '}{counted(answer['total'], 'hit')}"
    print(f"Showing {len(answer['hits']):,} of {total} ({answer['mode']}, {answer['took_ms']:.1f} ms).")


def _print_hit(position: int, hit: dict[str, Any], title_field: str | None) -> None:
    document, highlights = hit["document"], hit.get("highlights", {})
    if title_field not in document:
        title_field = next((name for title in _TITLE_NAMES for name in document if name.lower() == title), None)
    title = f"{_short(_text(document[title_field]))}  " if title_field else ""
    typer.echo(f"{position:>3}. {typer.style(title, bold=True)}[{one_line(hit['id'])}]  {hit['score']:.3f}")
    # A slug or a heading that repeats the title would take the place of the text's snippet.
    title_words = _words(_text(document[title_field])) if title_field else []
    others = (_text(snippet) for name, snippet in highlights.items() if name != title_field)
    snippets = [_marked(snippet) for snippet in others if _words(snippet) != title_words]
    rest = (f"{name}: {_text(value)}" for name, value in document.items() if name not in (title_field, "id", "_id"))
    for line in filter(None, snippets[:2] or [_short("; ".join(rest))]):
        typer.echo(f"     {line}")


def _words(snippet: str) -> list[str]:
    return re.findall(r"[^\W_]+", html.unescape(_MARK.sub("", snippet)).casefold())


def _marked(snippet: str) -> str:
    parts = (one_line(html.unescape(part)) for part in _MARK.split(snippet))
    return "".join(typer.style(part, fg="yellow", bold=True) if index % 2 else part for index, part in enumerate(parts))


def _text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _short(text: str) -> str:
    return one_line(text if len(text) <= _WIDTH else f"{text[:_WIDTH]}…")
