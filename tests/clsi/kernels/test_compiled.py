"""The kernel cache, on one small kernel in processes of its own."""

import os
import shutil
import subprocess
import sys

import pytest

SCRIPT = """
import sys
import numpy as np
from clsi.kernels.compiled import inlined, kernel

@inlined
def item(values, at):
    return values[at]

@kernel
def read(values, at):
    return item(values, at)

try:
    # A view, so that a read past its end stays within memory that we own.
    print(*(read(np.arange(10, dtype=kind)[:5], int(sys.argv[1])) for kind in (np.int64, np.float32)), end=" ")
    print("compiled" if read.stats.cache_misses else "loaded")
except IndexError:
    print("out of bounds")
"""


def run(script, cache, at=3, boundscheck="0"):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(cache), "NUMBA_BOUNDSCHECK": boundscheck}
    done = subprocess.run([sys.executable, script, str(at)], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


@pytest.fixture(scope="module")
def script(tmp_path_factory):
    path = tmp_path_factory.mktemp("kernel") / "script.py"
    path.write_text(SCRIPT)
    assert run(path, path.parent / "cache") == "3 3.0 compiled"
    return path


@pytest.fixture
def cache(script, tmp_path):
    return shutil.copytree(script.parent / "cache", tmp_path / "cache")


def zero_the_machine_code(data):
    """It still unpickles, as a file does that lost one block."""
    start = data.index(b"\x7fELF") + 64 if sys.platform == "linux" else 500
    return data[:start] + bytes(512) + data[start + 512 :]


@pytest.mark.parametrize(
    ("suffix", "damage"),
    [
        pytest.param("nb?", lambda data: b"", id="empty"),
        pytest.param("nbi", lambda data: data[: len(data) // 2], id="truncated index"),
        pytest.param("nbc", lambda data: data[::-1], id="garbage data"),
        pytest.param("nbc", zero_the_machine_code, id="hole in the code"),
    ],
)
def test_a_damaged_cache_heals(script, cache, suffix, damage):
    for path in cache.glob(f"*/*.{suffix}"):
        path.write_bytes(damage(path.read_bytes()))

    assert run(script, cache) == "3 3.0 compiled"
    assert run(script, cache) == "3 3.0 loaded"


def test_code_for_other_argument_types_is_not_run(script, cache):
    first, second = cache.glob("*/*.nbc")
    second.write_bytes(first.read_bytes())

    assert run(script, cache) == "3 3.0 compiled"


def test_bounds_are_checked_on_request_though_the_cache_holds_unchecked_code(script, cache):
    assert run(script, cache, at=7, boundscheck="1") == "out of bounds"
    assert run(script, cache, at=7) == "7 7.0 loaded"
