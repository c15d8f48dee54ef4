"""The service as one API process holds it."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager

from clsi_server.config import Config
from clsi_server.errors import Conflict, NotFound, Unavailable
from clsi_server.service import names
from clsi_server.service.live.keyring import Keyring
from clsi_server.service.live.state import State
from clsi_server.service.live.view import View
from clsi_server.service.live.watcher import Watcher
from clsi_server.service.storage import Storage


class Service(Storage, AbstractContextManager["Service"]):
    """Storage, with the collections that this process has open. Make one in each process, after any fork."""

    def __init__(self, config: Config) -> None:
        super().__init__(config)
        self.check_schema()
        self.keyring = Keyring(self)
        self.builders = ThreadPoolExecutor(config.concurrent_uploads, "build")
        self._views: dict[str, View] = {}
        self._watcher = Watcher(self, self._views, self.keyring)

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._watcher.close()
        self.builders.shutdown()
        self._views.clear()
        super().close()

    def current(self, name: str, min_revision: int | None = None) -> State | None:
        """The collection's state, or None where `catch_up` is needed. Never blocks."""
        if (view := self._views.get(name)) is None:
            return None
        view.used = True
        state = view.current()
        return None if min_revision and state and state.snapshot.revision < min_revision else state

    def catch_up(self, name: str, min_revision: int | None = None) -> State:
        """The collection's state after every write that was acknowledged on this host.

        Raises `Conflict` at once if the database does not have `min_revision` yet.
        """
        view = self._view(name)
        try:
            state = view.refresh(trust_signal=True)
            if min_revision and state.snapshot.revision < min_revision:
                state = view.refresh()
        except (NotFound, Unavailable):
            if view.state is None and view.shortage() is None:
                self._views.pop(name, None)
            raise
        if min_revision and state.snapshot.revision < min_revision:
            raise Conflict(
                "revision_not_reached",
                f"min_revision is {min_revision}, but the collection is at revision {state.snapshot.revision}. "
                "Pass the revision that a write to this collection answered with.",
            )
        return state

    def refresh(self, name: str) -> State:
        """The collection's state after every committed write, from whichever host, fit to base a write on."""
        view = self._view(name)
        view.check_files()
        return view.refresh()

    def swap_in(self, name: str) -> None:
        """Load the collection's published generation, if it is not serving yet. Requests meanwhile use the old one."""
        self._view(name).swap()

    def check_ready(self) -> None:
        """Raise if a collection does not fit in memory, or neither its generation nor the rebuilt one can be read."""
        for view in list(self._views.values()):
            if shortage := view.shortage():
                raise shortage
            if (load_failure := view.load_failure) and len(load_failure.lost) > 1:
                raise Unavailable(
                    "index_unreachable",
                    f"This process cannot read the generations that the worker builds. {load_failure.cause} "
                    "Give both the same data folder, or set CLSI_INDEX_URL on both to a store that they share.",
                )

    def _view(self, name: str) -> View:
        view = self._views.get(name) or self._views.setdefault(name, View(self, names.checked(name)))
        view.used = True
        return view
