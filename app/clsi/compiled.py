"""The one way in which kernels are compiled."""

from collections.abc import Callable
from typing import TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., object])

# Reordering sums lets loops vectorise. Full fastmath would also assume that there is no NaN or infinity.
_REORDER = {"reassoc", "contract", "nsz"}


def kernel(function: Function) -> Function:
    """Compile on first use: serial, free of the GIL, cached on disk. Bounds are the caller's to check."""
    return cast(Function, numba.njit(nogil=True, cache=True, error_model="numpy", fastmath=_REORDER)(function))
