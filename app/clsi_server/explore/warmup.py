"""Running every kernel once, so that no request waits for one to compile or load."""

import msgspec
import numpy as np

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
    find_duplicates(snapshot, listed(snapshot, snapshot.live), 0.8, 1)
    lay_out(np.eye(2, dtype=np.float32))
