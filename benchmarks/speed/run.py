"""One engine's part of a speed run. Each engine gets the same calls in the same order."""

import sys
import time
from itertools import cycle
from statistics import mean, median

from benchmarks.engines.clsi import Clsi
from benchmarks.engines.engine import BenchmarkError, Engine, Query, Request
from benchmarks.engines.opensearch import OpenSearch
from benchmarks.speed.load import CONNECTIONS, UPLOAD_BATCH, UPLOAD_SECONDS, repeating, replay, replay_for, timed
from benchmarks.speed.workload import FEATURES, Workload

SEARCH_ROWS = ("search", "long", *FEATURES)
ROWS = (*SEARCH_ROWS, "topic", "recall", "write", "busy", "one-connection", "restart")
WARM_UP_DOCUMENTS = 30_000
ONE_CONNECTION_DOCUMENTS = 250_000
PHRASE_WARM_UP_SECONDS = 10
TOPIC_WARM_UP_SECONDS = 1
CHECKED_QUERIES = 50
RECALL_QUERIES = 300
WRITES = 200


class Run:
    """Collects `figures`, by the keys of `report.MEASURES`, and counts of failed requests by row."""

    def __init__(self, engine: Engine, queries: dict[str, list[Query]], seconds: float) -> None:
        self.engine, self.queries, self.seconds = engine, queries, seconds
        self.figures: dict[str, float] = {}
        self.failed: dict[str, int] = {}
        self._requests: dict[str, list[Request]] = {}
        self._started = time.monotonic()

    def record(self, **figures: float) -> None:
        self.figures |= figures
        rounded = {key: round(value, 3) for key, value in figures.items()}
        print(f"{self.engine.name} at {time.monotonic() - self._started:.0f} s:", rounded, file=sys.stderr)

    def requests(self, row: str) -> list[Request]:
        """A row's requests are encoded once, for the collection that is current then."""
        if row not in self._requests:
            self._requests[row] = [self.engine.search(query) for query in self.queries[row]]
        return self._requests[row]

    def count_failures(self, row: str, failed: int) -> None:
        if failed:
            self.failed[row] = self.failed.get(row, 0) + failed

    def warm_up_search(self, rows: list[str], seconds: float) -> None:
        """Equal time for each row, from the end of its queries, which the timed run reaches last."""
        for row in rows:
            replay_for(self.engine, self.requests(row)[::-1], CONNECTIONS, max(1, seconds / len(rows)))

    def rate(self, row: str) -> float:
        requests = self.requests(row)
        # An engine that finds nothing is fast. This also sees any status but 2xx, where wrk sees only 4xx and 5xx.
        answered = mean(bool(self.engine.ids(request)) for request in requests[:CHECKED_QUERIES])
        if answered < 0.5:
            raise BenchmarkError(f"{self.engine.name} has hits for only {answered:.0%} of the {row} queries")
        loaded = replay_for(self.engine, requests, CONNECTIONS, self.seconds)
        self.count_failures(row, loaded.failed)
        return loaded.rate

    def search(self, row: str) -> None:
        self.record(**{f"{row}_rate": self.rate(row)})
        if row not in FEATURES:
            single = replay_for(self.engine, self.requests(row), 1, self.seconds)
            self.count_failures(row, single.failed)
            self.record(**{f"{row}_median_ms": single.median_ms, f"{row}_p99_ms": single.p99_ms})

    def rebuild(self, size: int) -> None:
        """Another rebuild of a collection that has had one, and the index files that appear with it."""
        if isinstance(engine := self.engine, Clsi):
            before, seconds = engine.index_files(), timed(engine.settle)
            written = sum(length for path, length in engine.index_files().items() if path not in before)
            self.record(rebuild_s=seconds, basis_bytes=written / size)


class Comparison(Run):
    """The rows of `benchmarks.speed`."""

    def __init__(self, engine: Engine, workload: Workload, queries: dict[str, list[Query]], seconds: float) -> None:
        super().__init__(engine, queries, seconds)
        self.workload = workload

    def all(self, rows: list[str], warm_up_seconds: float) -> None:
        searches = [row for row in SEARCH_ROWS if row in rows]
        self.warm_up_ingest()
        self.ingest()
        self.warm_up_search(searches or ["search"], warm_up_seconds)
        for row in searches:
            self.search(row)
        self.record(serving_mb=self.engine.megabytes())
        self.record(index_bytes=self.engine.settled_index_bytes() / len(self.workload.documents))
        for row, step in {
            "topic": self.topic,
            "phrase": self.whole_phrases,
            "recall": self.recall,
            "write": self.write,
            "busy": self.busy,
            "one-connection": self.one_connection,
            "restart": self.restart,
        }.items():
            if row in rows:
                step()

    def warm_up_ingest(self) -> None:
        """A collection that is thrown away, so that no compiler's start is counted as ingest."""
        self.engine.create("warm-up")
        self.engine.load(self.engine.uploads(self.workload.documents[:WARM_UP_DOCUMENTS]))
        self.engine.settle()
        self.engine.drop()

    def ingest(self) -> None:
        engine, size = self.engine, len(self.workload.documents)
        engine.create("speed")
        uploads = engine.uploads(self.workload.documents)
        memory: list[float] = []
        with repeating(lambda: memory.append(engine.megabytes()), every=0.5):
            loading = timed(lambda: engine.load(uploads))
            settling = timed(engine.settle)
            engine.expect(size, "the collection", engine.count())
            self.record(ingest_rate=size / loading, basis_s=loading + settling if isinstance(engine, Clsi) else loading)
            self.rebuild(size)
        self.record(peak_mb=max(memory))

    def topic(self) -> None:
        """The plain queries, each within one of the collection's ten topics."""
        if isinstance(engine := self.engine, Clsi):
            topics = cycle(engine.topics())
            self._requests["topic"] = [engine.search(query, topic=next(topics)) for query in self.queries["search"]]
            self.warm_up_search(["topic"], TOPIC_WARM_UP_SECONDS)
            self.record(topic_rate=self.rate("topic"))

    def whole_phrases(self) -> None:
        """Phrases with their stop words, which CLSI always matches. OpenSearch needs a second index to do so."""
        engine, first = self.engine, self.engine.collection
        if not isinstance(engine, OpenSearch):
            self.record(whole_phrase_rate=self.figures["phrase_rate"])
            return
        engine.create("whole-phrases", keep_stop_words=True)
        engine.load(engine.uploads(self.workload.documents))
        engine.settle()
        engine.expect(len(self.workload.documents), "the second index", engine.count())
        self._requests["whole phrase"] = [engine.search(query) for query in self.queries["phrase"]]
        self.warm_up_search(["whole phrase"], PHRASE_WARM_UP_SECONDS)
        self.record(whole_phrase_rate=self.rate("whole phrase"))
        engine.drop()
        engine.collection = first

    def recall(self) -> None:
        if not isinstance(self.engine, Clsi):
            return
        for mode in ("semantic", "hybrid"):
            shares = []
            for query in self.queries["search"][:RECALL_QUERIES]:
                found = self.engine.ids(self.engine.search(query, mode=mode))
                if exact := set(self.engine.ids(self.engine.search(query, mode=mode, exact="true"))):
                    shares.append(len(exact.intersection(found)) / len(exact))
            self.record(**{f"{mode}_recall": mean(shares)})

    def write(self) -> None:
        """Timed with the search that finds it, because an engine may leave work to that. The first half warms up."""
        writes, searches = zip(*[self.write_and_find() for _ in range(2 * WRITES)][WRITES:], strict=True)
        both = [write + search for write, search in zip(writes, searches, strict=True)]
        self.record(write_ms=1000 * median(writes), write_and_find_ms=1000 * median(both))

    def write_and_find(self) -> tuple[float, float]:
        document, word = self.workload.marked()
        write, search = self.engine.write(document), self.engine.search(Query(word))
        return timed(lambda: self.engine.send(write)), timed(lambda: self.engine.expect_hit(search, document["id"]))

    def busy(self) -> None:
        """One connection searches beside steady uploads. CLSI also rebuilds, back to back, at least once."""
        engine, sent = self.engine, []

        def upload() -> None:
            sent.append(engine.send(engine.upload(self.workload.more(UPLOAD_BATCH))))

        def disturb() -> None:
            deadline = time.monotonic() + 4 * self.seconds
            with repeating(upload, UPLOAD_SECONDS):
                while time.monotonic() < deadline:
                    engine.settle() if isinstance(engine, Clsi) else time.sleep(0.1)

        summary = replay(engine, self.requests("search"), 1, disturb)
        self.count_failures("busy", summary.failed)
        self.record(busy_p99_ms=summary.p99_ms, busy_upload_rate=len(sent) * UPLOAD_BATCH / summary.seconds)

    def one_connection(self) -> None:
        """The first documents again, into a collection that is thrown away. It comes late, to disturb no other row."""
        engine, first = self.engine, self.engine.collection
        documents = self.workload.documents[:ONE_CONNECTION_DOCUMENTS]
        engine.create("one-connection")
        uploads = engine.uploads(documents)
        self.record(one_connection_rate=len(documents) / timed(lambda: engine.load(uploads, connections=1)))
        engine.expect(len(documents), "the collection", engine.count())
        engine.drop()
        engine.collection = first

    def restart(self) -> None:
        self.engine.stop()
        ready = timed(self.engine.start)
        request = self.engine.search(self.queries["search"][0])
        self.record(ready_s=ready, first_answer_s=ready + timed(lambda: self.engine.send(request)))
