"""An embeddings API in OpenAI's style."""

import base64
from collections.abc import Sequence

import httpx
import msgspec
import numpy as np

from clsi_server.arrays import NO_VECTOR, Floats
from clsi_server.embedding.model import EmbedderDown, joined
from clsi_server.grouping import grouped
from clsi_server.index.neural import unit

# OpenAI takes 8,192 tokens an input, and 2,048 inputs or 300,000 tokens a request. A character is at most 4 tokens.
_PIECE_CHARACTERS, _BATCH_CHARACTERS, _BATCH_PIECES = 2000, 70_000, 256
# Other servers take less, and refuse the request with one of these. It is then halved, and in the end the text is.
_REFUSALS = 400, 413, 422
_SHORTEST = 200
_QUERY_SECONDS, _DOCUMENT_SECONDS = 5, 120


class _Embedding(msgspec.Struct):
    index: int
    embedding: str | list[float]  # some servers send numbers whatever they are asked for


class _Answer(msgspec.Struct):
    data: list[_Embedding]


class RemoteModel:
    """It sends each request once. The worker tries again after a failure, and a search does without."""

    def __init__(self, url: str, model: str | None, key: str | None) -> None:
        address = httpx.URL(url)
        self._url = address.copy_with(path=address.path.rstrip("/").removesuffix("/embeddings") + "/embeddings")
        self._options = {"encoding_format": "base64"} | ({"model": model} if model else {})
        self._client = httpx.Client(headers={"Authorization": f"Bearer {key}"} if key else {})

    def query(self, text: str) -> Floats:
        return self._embed([text], _QUERY_SECONDS)[0]

    def documents(self, texts: Sequence[str]) -> list[Floats]:
        return self._embed(texts, _DOCUMENT_SECONDS)

    def _embed(self, texts: Sequence[str], seconds: float) -> list[Floats]:
        pieces = [(number, piece) for number, text in enumerate(texts) for piece in _pieces(text, _PIECE_CHARACTERS)]
        found: list[list[tuple[int, Floats]]] = [[] for _ in texts]
        for batch in grouped(pieces, lambda piece: len(piece[1]), _BATCH_CHARACTERS, _BATCH_PIECES):
            vectors = self._halving([piece for _, piece in batch], seconds)
            for (number, piece), vector in zip(batch, vectors, strict=True):
                found[number].append((len(piece), vector))
        return list(map(joined, found))

    def _halving(self, pieces: list[str], seconds: float) -> list[Floats]:
        if (vectors := self._request(pieces, seconds)) is not None:
            return vectors
        if len(pieces) > 1:
            half = len(pieces) // 2
            return self._halving(pieces[:half], seconds) + self._halving(pieces[half:], seconds)
        if len(pieces[0]) > _SHORTEST:
            halves = _pieces(pieces[0], len(pieces[0]) * 2 // 3)
            return [joined(list(zip(map(len, halves), self._halving(halves, seconds), strict=True)))]
        if self._request(["search"], seconds) is None:
            raise EmbedderDown("it refuses every text; check CLSI_EMBEDDER_MODEL")
        return [NO_VECTOR]

    def _request(self, pieces: list[str], seconds: float) -> list[Floats] | None:
        """None if it refuses the input."""
        try:
            response = self._client.post(self._url, json={"input": pieces, **self._options}, timeout=seconds)
        except httpx.HTTPError as error:
            raise EmbedderDown(f"it cannot be reached ({type(error).__name__})") from None
        if response.status_code in _REFUSALS:
            return None
        if not response.is_success:
            wait = response.headers.get("retry-after", "")
            raise EmbedderDown(f"it answered with status {response.status_code}", int(wait) if wait.isdecimal() else 0)
        try:
            by_index = {each.index: each.embedding for each in msgspec.json.decode(response.content, type=_Answer).data}
            return [_decoded(by_index[index]) for index in range(len(pieces))]
        except (ValueError, KeyError):
            raise EmbedderDown("its answer is not in the form of OpenAI's embeddings API") from None


def _decoded(embedding: str | list[float]) -> Floats:
    return unit(np.frombuffer(base64.b64decode(embedding), "<f4") if isinstance(embedding, str) else embedding)


def _pieces(text: str, most: int) -> list[str]:
    """Cut at spaces, where there are any. The API refuses a blank input."""
    pieces = []
    while text := text.strip():
        end = most if len(text) <= most else text.rfind(" ", most // 2, most) + 1 or most
        pieces.append(text[:end].rstrip())
        text = text[end:]
    return pieces
