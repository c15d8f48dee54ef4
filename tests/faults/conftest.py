import pytest

from tests.hosts import each_host, host, open_host
from tests.object_store import ObjectStore

__all__ = ["each_host", "host", "open_host", "store"]


@pytest.fixture(scope="session")
def store():
    with ObjectStore() as running:
        yield running
