"""The fixed tree in which chunks add up.

It depends on the chunks alone. A task takes any subtree, so no grouping changes a bit.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import pyarrow as pa

from dlr.engine.chunks import Chunk, Loader, stop_if_closed
from dlr.engine.store import Store

Span = tuple[int, int]


def in_list(function: Callable[[Any], Any], value: Any) -> list[Any]:
    """Lists add up by joining, so a reduction of these gives every result, in order."""
    return [function(value)]


def halve(items: Sequence[Chunk], span: Span) -> int:
    """Where a node of the tree splits: near its middle, and between fragments if it can."""
    low, high = span
    middle = (low + high) // 2
    if items[low].number == items[high - 1].number:
        return middle
    below = above = middle
    while below > low and items[below].number == items[below - 1].number:
        below -= 1
    while above < high and items[above].number == items[above - 1].number:
        above += 1
    return below if above == high or (below > low and middle - below <= above - middle) else above


def frontier(items: Sequence[Chunk], most: float, split_fragments: bool) -> list[Span]:
    """The highest subtrees, in order, that have at most `most` chunks."""
    spans, waiting = [], [(0, len(items))]
    while waiting:
        low, high = span = waiting.pop()
        whole = items[low].number == items[high - 1].number and not split_fragments
        if high - low <= max(most, 1) or whole:
            spans.append(span)
        else:
            middle = halve(items, span)
            waiting += [(middle, high), (low, middle)]
    return spans


def fold(
    items: Sequence[Chunk],
    span: Span,
    known: Callable[[Span], Any],
    add: Callable[[Any, Any], Any],
) -> Any:
    """Add up a subtree. `known` gives the value of a node that needs no splitting, else None."""
    if (value := known(span)) is not None:
        return value
    middle = halve(items, span)
    return add(
        fold(items, (span[0], middle), known, add), fold(items, (middle, span[1]), known, add)
    )


def run_subtree(
    loader: Loader, items: Sequence[Chunk], function: Callable[[Any], Any], store: Store
) -> Any:
    """What one task does."""

    def leaf(span: Span) -> Any:
        if span[1] - span[0] > 1:
            return None
        total = None
        for value in loader.load(items[span[0]], store):
            stop_if_closed(store)
            total = function(value) if total is None else total + function(value)
            del value  # before the next batch is read
            if store.budget < 0:  # there is no room for what Arrow keeps for reuse
                pa.default_memory_pool().release_unused()
        return total

    return fold(items, (0, len(items)), leaf, lambda a, b: a + b)
