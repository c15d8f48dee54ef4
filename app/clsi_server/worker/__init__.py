"""The background worker. Any number may run, on any hosts: they compete for the jobs in the database."""

from clsi_server.worker.loop import work

__all__ = ["work"]
