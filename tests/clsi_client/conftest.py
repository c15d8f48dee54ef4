import pytest

from clsi_client import Client


@pytest.fixture
def service(server):
    with Client(server.url) as client:
        yield client


@pytest.fixture
def books(service, client, collection):
    """The Python client's view of the collection that `client` is bound to."""
    return service.collection(collection)
