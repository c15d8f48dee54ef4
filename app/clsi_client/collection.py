"""The routes of one collection."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import islice
from typing import Any, TypeVar, Unpack

from clsi_client import answers
from clsi_client.answers import Answer, Deleted, Document, Job, Written
from clsi_client.batches import send_lines, write_all
from clsi_client.connection import NDJSON, Connection
from clsi_client.encoding import given, in_path, segment
from clsi_client.errors import InvalidInput
from clsi_client.jobs import wait_for
from clsi_client.parameters import (
    DuplicateOptions,
    Filter,
    Hits,
    Options,
    Scope,
    SearchOptions,
    TableOptions,
    TreeOptions,
)

T = TypeVar("T")

_BATCH_SIZE = 20_000


class Collection:
    """Get one from `Client.collection`. It exists in the service from its first write or change of settings."""

    def __init__(self, connection: Connection, name: str) -> None:
        self.name = name
        self.path = f"/collections/{segment(name, 'invalid_collection_name')}"
        self._connection = connection

    def __repr__(self) -> str:
        return f"Collection({self.name!r})"

    # Documents

    def add(self, documents: Iterable[Any], *, id_field: str | None = None, batch_size: int = _BATCH_SIZE) -> Written:
        """Add or replace documents: dicts, dataclasses or pydantic models. Each batch is stored whole or not at all."""
        return self._write("POST", documents, id_field, batch_size)

    def update(
        self, documents: Iterable[Any], *, id_field: str | None = None, batch_size: int = _BATCH_SIZE
    ) -> Written:
        """Merge top-level fields into the stored documents of the same ids."""
        return self._write("PATCH", documents, id_field, batch_size)

    def upload(
        self, content: bytes, content_type: str, *, id_field: str | None = None, **options: Unpack[TableOptions]
    ) -> Written:
        """Add the documents in a file's bytes (JSON, NDJSON, CSV or TSV), in one request."""
        return self._upload("POST", content_type, {"id_field": id_field, **options}, content)

    def add_lines(
        self,
        lines: Sequence[bytes],
        place: Callable[[int], str],
        *,
        id_field: str | None = None,
        types: str | None = None,
    ) -> Iterator[tuple[slice, Written]]:
        """Add a batch that is JSON already, and yield each part once stored. Errors name a line as `place(index)`."""
        return send_lines(partial(self._upload, "POST", NDJSON, {"id_field": id_field, "types": types}), lines, place)

    def get(self, id: str | int) -> Document:
        """The document as it was sent. Raises `NotFound` if there is none."""
        return self._get(Document, f"/documents/{in_path(id)}")

    def delete(self, ids: str | int | Iterable[str | int] | None = None, *, filter: Filter | None = None) -> Deleted:
        """Delete by one id, by many, or by a filter. Ids that no document has are passed over."""
        post = partial(self._connection.call, Deleted, "POST", f"{self.path}/documents/delete")
        if (ids is None) == (filter is None):
            raise InvalidInput("invalid_parameter", "Give either ids or filter.")
        if ids is None:
            return post({"filter": filter}, once=True)  # A second time, it would take what was added meanwhile.
        rest = iter(ids if isinstance(ids, Iterable) and not isinstance(ids, str | bytes) else [ids])
        deleted = post({"ids": list(islice(rest, _BATCH_SIZE))})
        while batch := list(islice(rest, _BATCH_SIZE)):
            more = post({"ids": batch})
            deleted = Deleted(deleted.count + more.count, more.revision)
        return deleted

    def documents(self, *, limit: int | None = None, after: str | None = None) -> answers.DocumentPage:
        """A page of documents in id order. Pass its `next` as `after` for the following one."""
        return self._get(answers.DocumentPage, "/documents", limit=limit, after=after)

    def export(self, **search: Unpack[Hits]) -> Iterator[Document]:
        """The documents at one revision, or the hits of a search, as they arrive."""
        return self._connection.parse_lines(Document, self.export_lines(**search))

    def export_lines(self, **search: Unpack[Hits]) -> Iterator[bytes]:
        """The same as NDJSON, in runs of whole lines."""
        return self._connection.lines(f"{self.path}/export", search)

    def digests(self) -> Iterator[answers.Digest]:
        """Each document's id and a hash of it, at one revision, in no order."""
        return self._connection.parse_lines(answers.Digest, self._connection.lines(f"{self.path}/digests"))

    # Searching

    def search(self, q: str = "", **options: Unpack[SearchOptions]) -> Answer:
        """Find documents by their words and their meaning."""
        return self._connection.call(Answer, "POST", f"{self.path}/search", given({"q": q, **options}))

    def similar(self, id: str | int | None = None, *, text: str | None = None, **options: Unpack[Options]) -> Answer:
        """Find the documents that are most like a stored one, or like a text."""
        return self._connection.call(Answer, "POST", f"{self.path}/similar", given({"id": id, "text": text, **options}))

    def suggest(self, q: str, *, limit: int | None = None) -> list[answers.Suggestion]:
        """Complete a query from the collection's own words."""
        path, query = f"{self.path}/suggest", {"q": q, "limit": limit}
        return self._connection.member("suggestions", list[answers.Suggestion], "GET", path, query=query)

    # Exploring

    def topics(
        self,
        *,
        count: int | None = None,
        examples: int | None = None,
        fields: list[str] | None = None,
        **scope: Unpack[Scope],
    ) -> answers.Topics:
        """Divide documents into topics. A topic's id lasts until the next rebuild."""
        return self._get(answers.Topics, "/topics", count=count, examples=examples, fields=fields, **scope)

    def map(
        self, *, count: int | None = None, limit: int | None = None, label: str | None = None, **scope: Unpack[Scope]
    ) -> answers.Map:
        """Places in the plane for a sample of documents, with their topics."""
        return self._get(answers.Map, "/map", count=count, limit=limit, label=label, **scope)

    def dendrogram(self, **options: Unpack[TreeOptions]) -> answers.Dendrogram:
        """A tree of documents, topics or terms."""
        return self._get(answers.Dendrogram, "/dendrogram", **options)

    def dendrogram_svg(self, **options: Unpack[TreeOptions]) -> str:
        return self._connection.send("GET", f"{self.path}/dendrogram", query={**options, "format": "svg"}).decode()

    def related_terms(
        self, term: str, *, limit: int | None = None, min_revision: int | None = None
    ) -> answers.RelatedTerms:
        return self._get(answers.RelatedTerms, "/terms/related", term=term, limit=limit, min_revision=min_revision)

    def term_clusters(
        self, *, count: int | None = None, limit: int | None = None, **scope: Unpack[Scope]
    ) -> answers.TermClusters:
        return self._get(answers.TermClusters, "/terms/clusters", count=count, limit=limit, **scope)

    def collocations(self, *, limit: int | None = None, **scope: Unpack[Scope]) -> answers.Collocations:
        return self._get(answers.Collocations, "/terms/collocations", limit=limit, **scope)

    def duplicates(self, **options: Unpack[DuplicateOptions]) -> answers.Duplicates:
        return self._get(answers.Duplicates, "/duplicates", **options)

    # Managing

    def stats(self) -> answers.Stats:
        return self._get(answers.Stats, "/stats")

    def fields(self) -> answers.Profiles:
        """What each field holds, in a sample of the documents."""
        return self._get(answers.Profiles, "/fields")

    def settings(self) -> dict[str, Any]:
        return self._get(dict[str, Any], "/settings")

    def configure(self, **settings: Any) -> dict[str, Any]:
        """Change the settings that are named, and return all of them. None restores a default."""
        return self._connection.call(dict[str, Any], "PATCH", f"{self.path}/settings", settings)

    def reindex(self, *, wait: bool = True) -> Job:
        """Rebuild now. Rebuilds also start by themselves."""
        job = self._connection.call(Job, "POST", f"{self.path}/admin/reindex")
        return wait_for(self._connection, job) if wait else job

    def evaluate(self, queries: Mapping[str, str], qrels: Mapping[str, Mapping[str, int]]) -> answers.Evaluation:
        """Measure each mode. `queries` has texts by query id, and `qrels` grades by query id and document id."""
        judgments = {"queries": queries, "qrels": qrels}
        return self._connection.call(answers.Evaluation, "POST", f"{self.path}/admin/evaluate", judgments)

    def tune(self, queries: Mapping[str, str], qrels: Mapping[str, Mapping[str, int]], *, wait: bool = True) -> Job:
        """Look for better settings, which the finished job has as `result["settings"]`."""
        judgments = {"queries": queries, "qrels": qrels}
        job = self._connection.call(Job, "POST", f"{self.path}/admin/tune", judgments, once=True)
        return wait_for(self._connection, job) if wait else job

    def swap(self, other: str) -> None:
        """Exchange names with another collection, in one step."""
        self._connection.call(Document, "POST", f"{self.path}/swap", {"with": other}, once=True)

    def drop(self) -> None:
        """Delete the collection, with its documents and settings."""
        self._connection.call(Document, "DELETE", self.path, once=True)

    def _get(self, answer: type[T], route: str, /, **query: object) -> T:
        return self._connection.call(answer, "GET", self.path + route, query=query)

    def _write(self, method: str, documents: Iterable[Any], id_field: str | None, batch_size: int) -> Written:
        send = partial(self._upload, method, NDJSON, {"id_field": id_field})
        return write_all(send, [documents] if isinstance(documents, Mapping) else documents, batch_size)

    def _upload(self, method: str, kind: str, query: Mapping[str, object], content: bytes) -> Written:
        # This may be repeated: a document with no id is named by its content, and so replaces itself.
        answer = self._connection.send(method, f"{self.path}/documents", content, query, kind)
        return self._connection.parse(Written, answer)
