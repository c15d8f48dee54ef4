"""The HTTP interface. Routes parse, call the service, and encode its answer."""

from clsi_server.api.server import Api

__all__ = ["Api"]
