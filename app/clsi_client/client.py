"""A service, and its routes outside any collection."""

import copy
import os
from collections.abc import Iterable, Mapping
from datetime import datetime
from pathlib import Path
from typing import Any, Literal, Self

import httpx
import msgspec

from clsi_client import answers
from clsi_client.answers import Job
from clsi_client.collection import Collection
from clsi_client.connection import DEFAULT_URL, Connection, Failure
from clsi_client.encoding import given, segment
from clsi_client.errors import ClsiError, Unavailable
from clsi_client.jobs import job_path, wait_for
from clsi_client.parameters import Filter, Search


class Client:
    """A client of one service. Make one, and share it between threads.

    `timeout` is the longest wait for an answer. A request that is safe to repeat is tried again, with pauses that add
    up to at most `retry_seconds`. A `transport` is httpx's way to name a proxy or a certificate.
    """

    def __init__(
        self,
        url: str = DEFAULT_URL,
        key: str | None = None,
        *,
        timeout: float | None = 120,
        retry_seconds: float = 10,
        transport: httpx.BaseTransport | None = None,
    ) -> None:
        self._connection = Connection(url, key, timeout, retry_seconds, transport)
        self._owns_connections = True

    @classmethod
    def embedded(cls, folder: str | os.PathLike[str], *, environment: Mapping[str, str] = {}) -> Self:
        """Start a service on this data folder, and stop it at `close`. `environment` has `CLSI_…` variables for it."""
        from clsi_client.embedded import URL, Embedded

        transport = Embedded(Path(folder).expanduser().absolute(), environment)
        return cls(URL, environment.get("CLSI_ADMIN_KEY"), timeout=None, transport=transport)

    def with_key(self, key: str | None) -> Self:
        """A client that sends another key or token over this one's connections, until this one is closed."""
        other = copy.copy(self)
        other._connection, other._owns_connections = copy.copy(self._connection), False
        other._connection.use_key(key)
        return other

    def close(self) -> None:
        if self._owns_connections:
            self._connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def collection(self, name: str = "default") -> Collection:
        return Collection(self._connection, name)

    def collections(self) -> list[answers.Summary]:
        """The collections that the key may use."""
        return self._connection.member("collections", list[answers.Summary], "GET", "/collections")

    def multi_search(self, searches: Iterable[Search]) -> list[answers.Answer | ClsiError]:
        """Run several searches in one request. One that fails gives its error, unraised, in place of an answer."""
        body = {"searches": list(map(given, searches))}
        results: list[answers.Answer | ClsiError] = []
        for result in self._connection.member("results", list[msgspec.Raw], "POST", "/multi-search", body):
            fault = self._connection.parse(Failure, result).error
            results.append(
                ClsiError(fault.code, fault.message) if fault else self._connection.parse(answers.Answer, result)
            )
        return results

    def merged_search(
        self, searches: Iterable[Search], *, limit: int | None = None, offset: int | None = None
    ) -> answers.Merged:
        """The hits of several searches as one list, by score."""
        body = {"searches": list(map(given, searches)), "merge": True, "limit": limit, "offset": offset}
        return self._connection.call(answers.Merged, "POST", "/multi-search", given(body))

    def create_key(
        self,
        role: Literal["search", "write", "admin"],
        *,
        name: str | None = None,
        collections: list[str] | None = None,
        filter: Filter | None = None,
        hidden_fields: list[str] | None = None,
        expires_at: datetime | None = None,
        allow_unknown_fields: bool | None = None,
    ) -> answers.NewKey:
        """Make a key. Only this answer has its secret, as `key`."""
        body: dict[str, object] = {"role": role, "name": name, "collections": collections, "expires_at": expires_at}
        body |= {"filter": filter, "hidden_fields": hidden_fields, "allow_unknown_fields": allow_unknown_fields}
        return self._connection.call(answers.NewKey, "POST", "/admin/keys", given(body), once=True)

    def list_keys(self, *, limit: int | None = None, after: str | None = None) -> answers.KeyPage:
        """The keys without their secrets: all, or a page whose `next` is the `after` of the following one."""
        return self._connection.call(answers.KeyPage, "GET", "/admin/keys", query={"limit": limit, "after": after})

    def own_key(self) -> answers.OwnKey:
        """What this client's key may do."""
        return self._connection.call(answers.OwnKey, "GET", "/key")

    def revoke_key(self, id: str) -> None:
        self._connection.call(dict[str, Any], "DELETE", f"/admin/keys/{segment(id, 'invalid_parameter')}", once=True)

    def create_token(
        self,
        *,
        filter: Filter | None = None,
        hidden_fields: list[str] | None = None,
        expires_in: int | None = None,
        allow_unknown_fields: bool | None = None,
    ) -> str:
        """A token that allows no more than this client's `search` key. It lasts `expires_in` seconds."""
        body: dict[str, object] = {"filter": filter, "hidden_fields": hidden_fields, "expires_in": expires_in}
        body["allow_unknown_fields"] = allow_unknown_fields
        return self._connection.member("token", str, "POST", "/tokens", given(body))

    def jobs(self, *, collection: str | None = None, limit: int | None = None) -> list[Job]:
        """The latest jobs, newest first."""
        query = {"collection": collection, "limit": limit}
        return self._connection.member("jobs", list[Job], "GET", "/admin/jobs", query=query)

    def job(self, id: str, *, wait: bool = False) -> Job:
        """A job as it stands. With `wait`, as it ended; `JobFailed` is raised unless it succeeded."""
        job = self._connection.call(Job, "GET", job_path(id))
        return wait_for(self._connection, job) if wait else job

    def cancel_job(self, id: str) -> Job:
        return self._connection.call(Job, "DELETE", job_path(id))

    def healthy(self) -> bool:
        """Whether the service's process answers. This and `ready` ask once."""
        return self._answers("/health")

    def ready(self) -> bool:
        """Whether the service can answer searches."""
        return self._answers("/ready")

    def metrics(self) -> str:
        """Prometheus' text format."""
        return self._connection.send("GET", "/metrics").decode()

    def get_json(self, path: str, parameters: Mapping[str, object] = {}) -> bytes:
        """The service's own JSON for a GET, which has numbers exactly as they were sent."""
        answer = self._connection.send("GET", path, query=parameters)
        self._connection.parse(dict[str, Any], answer)
        return answer

    def _answers(self, path: str) -> bool:
        try:
            self._connection.parse(dict[str, Any], self._connection.attempt("GET", path).content)
        except Unavailable:
            return False
        return True
