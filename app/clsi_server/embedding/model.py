"""What the service asks of an embedder."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from clsi_server.arrays import NO_VECTOR, Floats
from clsi_server.errors import Unavailable
from clsi_server.index.neural import unit


class EmbedderDown(Unavailable):
    """Its message is shown to searchers, so it holds no address, no key, and nothing that the embedder said."""

    def __init__(self, cause: str, retry_after: float = 0) -> None:
        super().__init__("embedder_down", cause)
        self.retry_after = retry_after


class EmbeddingModel(Protocol):
    """Any thread may call these. They give unit vectors, or an empty one for a text that cannot be embedded."""

    def query(self, text: str) -> Floats: ...

    def documents(self, texts: Sequence[str]) -> list[Floats]: ...


def joined(pieces: Sequence[tuple[int, Floats]]) -> Floats:
    """A long text's vector, from the length and the unit vector of each of its pieces."""
    weighted = [length * vector for length, vector in pieces if len(vector)]
    return unit(np.sum(weighted, axis=0)) if weighted else NO_VECTOR
