"""Loading every kernel before the first request."""

from clsi_server import explore, search


def warm_up() -> None:
    search.warm_up()
    explore.warm_up()
