"""The use cases, which join the store and the index. A function that takes a `Service` may block; one that takes
a `State` touches neither the database nor a file."""

from clsi_server.service.live.process import Service
from clsi_server.service.live.state import State
from clsi_server.service.storage import migrate
from clsi_server.service.warmup import warm_up

__all__ = ["Service", "State", "migrate", "warm_up"]
