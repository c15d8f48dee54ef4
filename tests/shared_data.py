"""Public test collections, which are kept beside the checkout and not in it."""

from pathlib import Path

import pytest

SHARED = Path(__file__).resolve().parents[2] / "shared" / "data"


def shared(relative):
    path = SHARED / relative
    if not path.exists():
        pytest.skip(f"needs the data set ../shared/data/{relative}")
    return path
