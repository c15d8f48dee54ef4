import os
import threading
import time

import pytest

from clsi.parallel import run


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs CPU affinity")
def test_tasks_take_a_thread_for_each_usable_core_and_not_each_of_the_machines(monkeypatch):
    def thread():
        time.sleep(0.01)
        return threading.get_ident()

    monkeypatch.setattr(os, "cpu_count", lambda: 64)
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(allowed)})
    try:
        threads = set(run(thread, [()] * 8, None))
    finally:
        os.sched_setaffinity(0, allowed)

    assert len(threads) == 1
