import uuid

import pytest

from tests.calls import add, reindex
from tests.subjects import subject_documents


@pytest.fixture(scope="module")
def subjects(server):
    """A client of a rebuilt collection of `subject_documents`, for tests that only read."""
    name = f"test-{uuid.uuid4().hex[:12]}"
    with server.client(name) as client:
        add(client, subject_documents())
        reindex(client)
        yield client
    with server.client() as root:
        root.delete(f"/collections/{name}")
