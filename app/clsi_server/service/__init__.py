"""The use cases, which join the store and the index. A function that takes a `Service` may block; one that takes
a `State` touches neither the database nor a file."""

import clsi_server.explore.warmup
import clsi_server.search.warmup
from clsi_server.service.live.process import Service
from clsi_server.service.live.state import State
from clsi_server.service.storage import migrate

__all__ = ["Service", "State", "migrate", "warm_up"]


def warm_up() -> None:
    """Run every kernel once, so that no request waits for one to compile or load."""
    clsi_server.search.warmup.warm_up()
    clsi_server.explore.warmup.warm_up()
