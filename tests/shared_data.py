"""Public test collections, which are kept beside the checkout and not in it."""

from pathlib import Path

import pytest

SHARED = Path(__file__).resolve().parents[2] / "shared" / "data"
NO_DATA = "needs the data set"


def shared(relative):
    path = SHARED / relative
    if not path.exists():
        pytest.skip(f"{NO_DATA} ../shared/data/{relative}")
    return path
