import pytest

from tests.hosts import host, open_host
from tests.object_store import ObjectStore

__all__ = ["host", "open_host", "store"]


@pytest.fixture(scope="session")
def store():
    with ObjectStore() as running:
        yield running
