"""A request and a snapshot give hits. Nothing here knows of SQL or HTTP."""

from clsi_server.search.pipeline import matching, search, semantic_weight, similar
from clsi_server.search.query.suggestions import suggest
from clsi_server.search.warmup import warm_up

__all__ = ["matching", "search", "semantic_weight", "similar", "suggest", "warm_up"]
