"""A query's neural vector: whether the search may use one, and where it comes from."""

import re
from dataclasses import dataclass

from clsi_server.arrays import NO_VECTOR, Floats
from clsi_server.budget import spend
from clsi_server.errors import InvalidInput, Unavailable
from clsi_server.index import Snapshot
from clsi_server.index.hiding import View
from clsi_server.index.neural import embedded_among, unit
from clsi_server.search.query.graph import Query
from clsi_server.search.query.syntax import without_exclusions
from clsi_server.search.request import Options, SearchRequest, SimilarRequest
from clsi_server.search.retrieve.neural import NeuralIndex, QueryEmbedder
from clsi_server.settings import Settings

# More than the event loop can spare, so the search moves to a thread.
_EMBEDDING_NANOSECONDS = 1e9
_WORD = re.compile(r"\w+")


@dataclass(frozen=True, slots=True)
class Meaning:
    index: NeuralIndex
    vector: Floats  # at unit length


def usable(
    index: NeuralIndex | None, snapshot: Snapshot, request: Options, settings: Settings
) -> tuple[NeuralIndex | None, list[str]]:
    """The index, if this search may use it, and warnings. `snapshot` has the fields that the search may read."""
    if settings.vector_field and isinstance(snapshot, View) and snapshot.hidden.covers(settings.vector_field):
        index = None
    if request.vector is not None:
        if index is None or not settings.vector_field:
            raise _refusal("it needs a collection with the setting `vector_field`")
        if (length := settings.vector_dimensions) and len(request.vector) != length:
            raise _refusal(f"it has {len(request.vector):,} numbers, and the collection's vectors have {length:,}")
        if not any(request.vector):
            raise _refusal("all its numbers are 0")
    if index is None:
        return None, []
    weight = settings.semantic_weight if request.semantic_weight is None else request.semantic_weight
    if (request.mode or settings.mode) != "hybrid" or weight == 0:
        cause = "only mode=hybrid uses it, with a semantic_weight above 0"
    elif snapshot is not index.snapshot and _lacks_fields(snapshot, settings):
        cause = "this search may not read all the fields that the documents' vectors stand for"
    else:
        return index, []
    return None, [f"`vector` was not used: {cause}."] if request.vector else []


def _lacks_fields(snapshot: Snapshot, settings: Settings) -> bool:
    if settings.embed and isinstance(snapshot, View):
        spend(5000 * len(snapshot.worded))
        if embedded_among(snapshot.worded, settings):
            return True
    # Until the rebuild that follows a change of settings, `is_narrowed` judges by the fields that were searched before.
    return snapshot.is_narrowed or snapshot.model.settings != settings.of_model()


def meaning_of(index: NeuralIndex, query: Query, request: Options) -> tuple[Meaning | None, list[str]]:
    """None where the search does without. An embedder that fails is a warning."""
    if request.vector:
        vector = unit(request.vector)
    elif isinstance(request, SimilarRequest) and request.id is not None:
        vector = index.vector(index.snapshot.row_of(request.id))
    elif query.everything or not index.is_embedded:
        return None, []
    elif index.embedder is None:
        return None, ["Searched without the embedder, because CLSI_EMBEDDER is not set."]
    else:
        try:
            vector = _embedded(index.embedder, query, request)
        except Unavailable as error:
            return None, [f"Searched without the embedder, because {error.message}."]
    return Meaning(index, vector) if len(vector) else None, []


def _embedded(embedder: QueryEmbedder, query: Query, request: Options) -> Floats:
    """Empty for a text that would mislead the model."""
    if isinstance(request, SearchRequest):
        text = without_exclusions(request.q) if query.excluded else request.q
        if query.corrections:
            text = _WORD.sub(lambda word: query.corrections.get(word[0].lower(), word[0]), text)
        # Half a word means something else, or nothing.
        last = query.columns.get(query.spans[-1].column) if query.spans else None
        if last and last.unknown and last.is_unfinished() and query.held[query.spans[-1].column]:
            return NO_VECTOR
    else:
        text = getattr(request, "text", "")
    if not text.strip():
        return NO_VECTOR
    embedder.check()
    spend(_EMBEDDING_NANOSECONDS)
    vector = embedder.query(text, example=isinstance(request, SimilarRequest))
    is_unknown = not any(query.held[column] for column in query.required)
    return NO_VECTOR if is_unknown and len(vector) and embedder.is_nonsense(vector) else vector


def _refusal(cause: str) -> InvalidInput:
    return InvalidInput("invalid_parameter", f"The parameter 'vector' cannot be used: {cause}.")
