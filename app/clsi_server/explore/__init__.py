"""A snapshot gives topics, trees, a map, related terms and near-duplicates. Nothing here knows of SQL or HTTP."""

from clsi_server.explore.warmup import warm_up

__all__ = ["warm_up"]
