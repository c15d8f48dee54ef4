import pytest

from tests.object_store import ObjectStore


@pytest.fixture(scope="session")
def store():
    with ObjectStore() as running:
        yield running
