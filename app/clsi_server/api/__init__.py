"""The HTTP interface: a FastAPI application (`app`, `routes`), with a fast path for searches (`fast_path`)."""

from clsi_server.api.app import Api

__all__ = ["Api"]
