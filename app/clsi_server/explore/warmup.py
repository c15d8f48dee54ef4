"""Running every kernel once, so that no request waits for one to compile or load."""

import msgspec
import numpy as np

from clsi.neighbours import Vectors
from clsi_server.explore.cells import fill_cells, select_cell, unknown_cells
from clsi_server.explore.duplicates import find_duplicates
from clsi_server.explore.map_layout import lay_out
from clsi_server.explore.related import related_terms
from clsi_server.explore.sampling import listed
from clsi_server.index import Snapshot, build_batch, build_generation
from clsi_server.settings import Settings


def warm_up() -> None:
    bodies = [msgspec.json.encode({"text": text}) for text in ("warm kernels", "compiled kernels")]
    generation = build_generation(
        [build_batch(["1", "2"], bodies)], Settings(language="english"), None, lambda *_: None
    )
    snapshot = Snapshot.of(generation, 0)
    related_terms(snapshot, "warm", 1)
    find_duplicates(snapshot, listed(snapshot, snapshot.live), 0.8)
    lay_out(np.eye(2, dtype=np.float32))
    _warm_cells()


def _warm_cells() -> None:
    ones, rows = np.ones(1, np.float32), np.zeros(1, np.int32)
    for kind in np.float32, np.int8:
        cells, mask = unknown_cells(1), np.ones(1, np.bool_)
        vectors = Vectors(np.ones((1, 1), kind), ones, rows, rows, np.arange(2, dtype=np.int32))
        fill_cells(cells, mask, vectors, ones[None], ones)
        select_cell(cells, mask, 0, mask.copy())
