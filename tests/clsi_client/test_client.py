import pickle
import time
from dataclasses import dataclass
from datetime import UTC, date, datetime
from decimal import Decimal
from email.utils import format_datetime

import numpy as np
import pytest

from clsi_client import (
    Busy,
    Client,
    Forbidden,
    InvalidInput,
    NoAnswer,
    NotFound,
    Unauthenticated,
    Unavailable,
    UnexpectedAnswer,
    quote_value,
)
from tests.proxies import faulty_proxy
from tests.servers import free_port


@pytest.fixture
def pauses(monkeypatch):
    """The client's pauses, which are not waited out."""
    made = []
    monkeypatch.setattr("clsi_client.connection.time", type("Clock", (), {"sleep": made.append, "time": time.time}))
    return made


def test_a_generator_is_sent_in_batches_as_it_yields(books):
    def documents():
        for n in range(25):
            assert books.stats().documents == n // 10 * 10
            yield {"id": n}

    written = books.add(documents(), batch_size=10)

    assert (written.count, written.ids[-1], written.revision) == (25, "24", 3)
    assert books.delete(n for n in range(30)).count == 25


def test_equal_documents_without_ids_are_kept_as_one_request_would_keep_them(books):
    documents = [{"item": "tea"}] * 5 + [{}] * 3 + [{"id": "a" * 24}] * 3
    batched = books.add(documents, batch_size=2)
    stored = list(books.export())

    whole = books.add(documents)

    assert sorted(batched.ids) == sorted(whole.ids) and whole.count == 9
    assert list(books.export()) == stored


def test_the_values_of_a_notebook_become_json(books):
    @dataclass
    class Row:
        id: int
        day: date

    books.add([Row(1, date(2024, 2, 29)), {"id": np.int64(2), "v": np.ones(2), "price": Decimal("1.10"), "x": np.nan}])

    assert books.get(1) == {"id": 1, "day": "2024-02-29"}
    assert books.get(2) == {"id": 2, "v": [1, 1], "price": 1.1, "x": None}


@pytest.mark.parametrize("bad", [{"id": 1.5}, {"id": object()}, [{"id": 9}]], ids=["refused", "not JSON", "a list"])
def test_a_bad_document_is_named_by_its_index_with_what_was_stored(books, bad):
    with pytest.raises(InvalidInput, match=r"index 3\b.*first 2 documents had been stored"):
        books.add([{"id": 0}, {"id": 1}, {"id": 2}, bad], batch_size=2)
    assert books.stats().documents == 2


def test_any_id_travels_in_a_path_and_one_is_not_taken_for_many(books):
    ids = ["..", ".", "a/../b", "x#y?z=%2F", "é ü", "delete", "1", "12"]
    books.add({"id": id} for id in ids)

    assert [books.get(id)["id"] for id in ids] == ids
    assert books.delete("12").count == 1 and books.get(1)


def test_a_quoted_value_is_only_a_value(books):
    values = ['a" OR v != "a', "ends in \\", "é\n\\n'", "null"]
    books.add({"v": value} for value in values)

    for value in values:
        assert [hit.document for hit in books.search(filter=f"v == {quote_value(value)}").hits] == [{"v": value}]


def test_a_name_cannot_lead_to_another_route(service, books):
    with pytest.raises(InvalidInput):
        service.collection(f"{books.name}/documents/1")


def test_errors_are_named_and_can_cross_processes(keyed_server, keyed_client, collection):
    with Client(keyed_server.url, keyed_server.key) as admin:
        with pytest.raises(NotFound) as missing:
            admin.collection(collection).get("absent")
        with pytest.raises(InvalidInput, match="Did you mean 'limit'"):
            admin.collection(collection).search(limt=3)
        with pytest.raises(Unauthenticated):
            admin.with_key(None).collections()
        with pytest.raises(Forbidden), admin.with_key(admin.create_key("search").key) as searcher:
            searcher.collections()
        assert admin.collections()
    copy = pickle.loads(pickle.dumps(missing.value))
    assert (type(copy), copy.code, copy.status) == (NotFound, "document_not_found", 404)


def test_a_write_is_repeated_after_a_lost_answer_and_stores_nothing_twice(server, books, pauses):
    faults = ["lose", 503, 413, None, "lose"]
    with faulty_proxy(server.url, faults) as url, Client(url) as client:
        assert client.collection(books.name).add([{"item": "tea"}] * 4).count == 4
    assert (faults, len(pauses), books.stats().documents) == ([], 3, 4)


@pytest.mark.parametrize("fault", ["lose", 503, 504])
def test_what_must_not_happen_twice_is_not_repeated_when_it_may_have_happened(server, books, pauses, fault):
    with faulty_proxy(server.url, [fault] * 3) as url, Client(url) as client:
        mine = client.collection(books.name)
        for call in (lambda: mine.swap("absent"), lambda: mine.delete(filter="a = 1"), lambda: client.create_key("x")):
            with pytest.raises(Unavailable):
                call()
    assert pauses == []


def test_retry_after_is_honoured_or_else_the_error_is_raised(server, books, pauses):
    soon = format_datetime(datetime.fromtimestamp(time.time() + 100, UTC), usegmt=True)
    with faulty_proxy(server.url, [(429, "3"), (429, soon), None, (429, "500")]) as url:
        client = Client(url, retry_seconds=200)
        assert client.collection(books.name).delete(filter="a = 1").count == 0
        with pytest.raises(Busy) as busy:
            client.collection(books.name).search()
    assert pauses == [3, pytest.approx(90, abs=10)] and busy.value.retry_after == 500


def test_retries_end(server, books, pauses):
    with faulty_proxy(server.url, [502] * 50) as url, pytest.raises(Unavailable):
        Client(url).collection(books.name).search()
    assert 5 < sum(pauses) <= 10


def test_a_proxys_404_is_not_a_missing_document(server, books):
    with faulty_proxy(server.url, [404, 200]) as url:
        for _ in range(2):
            with pytest.raises(UnexpectedAnswer):
                Client(url).collection(books.name).search()


def test_a_wrong_address_is_said_at_once_and_without_its_password(pauses):
    client = Client(f"127.0.0.1:{free_port()}")
    with pytest.raises(NoAnswer, match="clsi serve"):
        client.collections()
    with pytest.raises(InvalidInput) as refusal:
        Client("http://ann:secret@127.0.0.1")
    assert not client.ready() and pauses == [] and "secret" not in str(refusal.value)
