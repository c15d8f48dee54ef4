"""A batch's neural vectors. They come from outside and at their own pace, so they are no part of a generation."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from clsi.neighbours import Centres, Vectors, arrange, encode, fit_centres, sample_size
from clsi.parallel import spans
from clsi_server.arrays import NO_VECTOR, Floats, Mask, evenly, frozen
from clsi_server.grouping import grouped
from clsi_server.index.batch import ID_NAMES
from clsi_server.index.searchable import Searchable
from clsi_server.settings import Settings

# Fewer vectors than this lie in one list.
_LISTED = 10_000
_BLOCK = 1024


def embedded_among(fields: Iterable[str], settings: Settings) -> list[str]:
    """With no `searchable`, these include fields that a rebuild chooses not to search."""
    searchable = Searchable(settings.searchable or {}, settings.searchable is None)
    return [name for name in fields if searchable.weight(name) and name.lower() not in ID_NAMES]


def unit(values: Sequence[float] | Floats) -> Floats:
    """Empty if the vector has no direction."""
    vector = np.asarray(values, np.float64)
    largest = np.abs(vector).max(initial=0)
    if not 0 < largest < np.inf:
        return NO_VECTOR
    vector = vector / largest  # so that the squares neither overflow nor vanish
    scaled: Floats = (vector / np.sqrt(vector @ vector)).astype(np.float32)
    return scaled


@dataclass(frozen=True, eq=False)
class NeuralVectors:
    source: str  # names the model and fields, or the field that holds them
    checked: str  # the worker's progress when the rows that are not settled were last looked for
    settled: Mask  # by row: its vector is here, or it has none to wait for
    vectors: Vectors | None  # always int8, so that a cosine is the same in any batch; None if no row has one
    centres: Centres
    total: Floats  # the sum of the vectors
    count: int


def without_vectors(source: str, size: int) -> NeuralVectors:
    nothing = np.empty((0, 0), np.float32)
    return NeuralVectors(source, "", frozen(np.zeros(size, np.bool_)), None, Centres(nothing), nothing.ravel(), 0)


def with_vectors(old: NeuralVectors, found: Iterable[tuple[int, Floats]], checked: str) -> NeuralVectors:
    """Settle more rows, each with a unit vector or an empty one. All vectors are then put into lists anew."""
    settled, size = old.settled.copy(), len(old.settled)
    values = None if old.vectors is None else old.vectors.values[old.vectors.slots]
    scales = np.zeros(size, np.float32) if old.vectors is None else old.vectors.scales[old.vectors.slots]
    for block in grouped(found, lambda _: 1, _BLOCK):
        settled[[row for row, _ in block]] = True
        if values is None and (dimensions := max(len(vector) for _, vector in block)):
            values = np.zeros((size, dimensions), np.int8)
        if values is not None and (block := [each for each in block if len(each[1]) == values.shape[1]]):
            rows, units = [row for row, _ in block], np.stack([vector for _, vector in block])
            encoded = encode(units, Centres(units[:1]))
            values[rows], scales[rows] = encoded.values, encoded.scales
    held = np.flatnonzero(scales)
    if values is None or len(held) == old.count:
        return replace(old, checked=checked, settled=frozen(settled))

    lists, sampled = sample_size(len(held)) if len(held) >= _LISTED else (1, 1)
    sample = held[evenly(len(held), sampled)]
    centres = fit_centres(values[sample] * scales[sample, None], lists, np.random.default_rng(0))
    blocks, total = [], np.zeros(values.shape[1], np.float32)
    for span in spans(size, _BLOCK):
        units = values[span] * scales[span, None]
        blocks.append(replace(encode(units, centres), values=values[span], scales=scales[span]))
        total += units.sum(axis=0)
    return NeuralVectors(old.source, checked, frozen(settled), arrange(blocks, lists), centres, total, len(held))
