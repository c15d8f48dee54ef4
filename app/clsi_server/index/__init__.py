"""Batches, segments, generations and snapshots. Nothing here knows of SQL or HTTP."""

from clsi_server.index import files
from clsi_server.index.batch import Batch, build_batch
from clsi_server.index.generation import Generation
from clsi_server.index.pieces import build_segments
from clsi_server.index.rebuild.in_memory import build_generation, empty_generation
from clsi_server.index.segment import Segment, build_segment
from clsi_server.index.snapshot import Snapshot

__all__ = [
    "Batch",
    "Generation",
    "Segment",
    "Snapshot",
    "build_batch",
    "build_generation",
    "build_segment",
    "build_segments",
    "empty_generation",
    "files",
]
