import pytest

from tests.embeddings_api import EmbeddingsApi
from tests.hosts import host, open_host  # noqa: F401


@pytest.fixture
def api():
    with EmbeddingsApi() as running:
        yield running
