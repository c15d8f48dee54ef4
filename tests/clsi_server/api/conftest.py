import pytest


@pytest.fixture(scope="module")
def admin(keyed_server):
    with keyed_server.client() as client:
        yield client
