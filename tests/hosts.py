"""The service inside the test's own process, with jobs run by hand, so that a test decides what happens when."""

import json
import threading
from contextlib import ExitStack

import msgspec
import pytest

from clsi_server.config import Config
from clsi_server.formats.options import UploadOptions
from clsi_server.search.request import SearchRequest
from clsi_server.service import Service, collections, documents, migrate, queries, writes
from clsi_server.service.files.generations import Files
from clsi_server.service.jobs import queue
from clsi_server.service.jobs.attempts import MERGE, next_attempt
from clsi_server.service.jobs.rebuild import rebuild
from clsi_server.store import collections as records
from clsi_server.store import jobs

SUBJECTS = (
    "heart blood artery clot pulse surgeon valve pressure",
    "engine tyre brake clutch petrol gearbox wheel exhaust",
    "flour oven butter dough yeast sugar pastry knead",
    "planet orbit comet telescope galaxy moon eclipse star",
)


def after_saving(monkeypatch, kind, then):
    """Call `then` once, just after the next index file of this kind is saved."""
    save = Files.save

    def save_and_call(shelf, saved, *arguments, **options):
        name = save(shelf, saved, *arguments, **options)
        if saved == kind:
            monkeypatch.setattr(Files, "save", save)
            then()
        return name

    monkeypatch.setattr(Files, "save", save_and_call)


def notes(count, start=0, **fields):
    """Documents on a few subjects, each with a word of its own: note 7 has `own7x`."""
    made = []
    for number in range(start, start + count):
        words = SUBJECTS[number % len(SUBJECTS)].split()
        text = " ".join(words[(number // 4 * step + step) % len(words)] for step in range(1, 6))
        made.append({"id": f"n{number}", "text": f"{text} own{number}x", **fields})
    return made


class Host(Service):
    """One process of a service. Two on one data folder stand for one machine; on two folders, for two."""

    def __init__(self, config):
        migrate(config)
        super().__init__(config)

    def add(self, records, name="c", **options):
        body = json.dumps(records).encode()
        return writes.upload(self, name, body, "application/json", None, UploadOptions(**options)).revision

    def search(self, q="", name="c", **parameters):
        request = SearchRequest(q=q, **parameters)
        return queries.search(self.catch_up(name, request.min_revision), request)

    def found(self, q="", name="c", **parameters):
        """By keyword, unless told otherwise."""
        return [hit.id for hit in self.search(q, name, **{"mode": "keyword", "typos": False} | parameters).hits]

    def ranking(self, q="heart clot", name="c"):
        answer = self.search(q, name, limit=50)
        assert answer.mode == "hybrid"
        return [(hit.id, hit.score) for hit in answer.hits]

    def exported(self, name="c"):
        return [json.loads(line) for line in b"".join(documents.export(self.refresh(name)).chunks).splitlines()]

    def stats(self, name="c"):
        return msgspec.to_builtins(collections.stats(self.catch_up(name)))

    def claim(self):
        return next_attempt(self, threading.Event())

    def run(self, attempt, at=None, then=None):
        """Make the attempt, calling `then` when it reaches the stage `at`. Returns the job."""
        report = attempt.progress

        def progress(stage, fraction):
            if stage == at:
                then()
            report(stage, fraction)

        attempt.progress = progress
        with attempt.running():
            rebuild(attempt)
        return next((job for job in queue.listing(self) if job.id == attempt.lease.job), None)

    def rebuild(self, name="c", **interruption):
        job = queue.reindex(self, name)
        self.run(self.claim(), **interruption)
        return queue.get(self, job.id)

    def merge(self, name="c"):
        with self.database.writing() as connection:
            jobs.enqueue(connection, records.lock(connection, name), "rebuild", MERGE)
        job = self.run(self.claim())
        assert job.status == "succeeded", job
        return job

    def published(self, name="c"):
        """The names of the current generation's files."""
        generation = self.refresh(name).collection.generation
        return {generation.name, *generation.files}

    def files(self, pattern):
        return sorted(self.config.index_dir.glob(f"*/{pattern}"))


@pytest.fixture
def open_host(tmp_path):
    """Opens a `Host` on a folder under `tmp_path`. Hosts share one SQLite file unless given another database."""
    with ExitStack() as hosts:

        def open_(folder="data", **config):
            config = {"data_dir": tmp_path / folder, "database_url": f"sqlite:///{tmp_path / 'clsi.db'}"} | config
            return hosts.enter_context(Host(Config(**config)))

        yield open_


@pytest.fixture
def host(open_host):
    return open_host()


@pytest.fixture
def each_host(open_host, database_url):
    """`host`, once on each kind of database."""
    return open_host(database_url=database_url)
