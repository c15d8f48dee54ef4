"""Values that are computed on first use."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

Key = TypeVar("Key")
Value = TypeVar("Value")


class lazy(Generic[Value]):
    """`functools.cached_property` without its lock.

    In Python 3.11 all instances share that lock, so a thread that lays out one large column would stop the event
    loop at the first use of any other. Here two threads may both compute a value, and the first to finish keeps it.
    """

    def __init__(self, compute: Callable[[Any], Value]) -> None:
        self._compute = compute

    def __get__(self, instance: object, owner: type) -> Value:
        if instance is None:
            raise AttributeError(self._compute.__name__)
        value: Value = vars(instance).setdefault(self._compute.__name__, self._compute(instance))
        return value


def remembered(kept: dict[Key, Value], key: Key, make: Callable[[], Value], most: int = 8) -> Value:
    """The value of a key, made if it is not kept. Past `most`, the one that was made first is dropped."""
    if (value := kept.get(key)) is None:
        value = kept.setdefault(key, make())
        for old in list(kept)[:-most]:
            kept.pop(old, None)
    return value
