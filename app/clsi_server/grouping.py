"""Cutting a stream into groups of bounded size, so that work on it holds little memory, and the GIL only briefly."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

Item = TypeVar("Item")


def grouped(
    items: Iterable[Item], size: Callable[[Item], int], enough: int, most_items: int | None = None
) -> Iterator[list[Item]]:
    """Consecutive items. A group ends with the item that brings their total size to `enough`, or at `most_items`."""
    group: list[Item] = []
    total = 0
    for item in items:
        group.append(item)
        total += size(item)
        if total >= enough or len(group) == most_items:
            yield group
            group, total = [], 0
    if group:
        yield group
