"""Which worker takes which subtree. Blocks stay where they are, as far as balance allows."""

from __future__ import annotations

import heapq
from collections.abc import Sequence
from itertools import takewhile

from dlr.engine.chunks import Chunk
from dlr.engine.tree import Span, frontier

_IMBALANCE = 1.1  # of the busiest worker, before the tree is cut finer
_TASKS = (1, 2, 4, 8)  # for each thread: every task sends the driver a result of the model's size
_MOST_TASKS = 256  # past this, a finer cut costs the driver more than better balance saves


def cut_for(items: Sequence[Chunk], threads: dict[str, int]) -> list[Span]:
    """The fewest subtrees that can be shared out evenly."""
    slots = sum(threads.values())
    even = _IMBALANCE * len(items) / slots

    def busiest(spans: list[Span]) -> float:
        loads = [0] * slots
        for low, high in spans:
            heapq.heapreplace(loads, loads[0] + high - low)
        return max(even, *loads)

    cuts = (frontier(items, even / tasks, split_fragments=False) for tasks in _TASKS)
    return min([next(cuts), *takewhile(lambda cut: len(cut) <= _MOST_TASKS, cuts)], key=busiest)


def share_out(
    items: Sequence[Chunk], spans: list[Span], threads: dict[str, int], owners: dict[int, str]
) -> dict[Span, str]:
    """`owners` has the worker of each fragment's blocks, and is brought up to date."""
    quota = {name: len(items) * count / sum(threads.values()) for name, count in threads.items()}
    load = dict.fromkeys(sorted(threads), 0)
    placed: dict[Span, str] = {}
    for low, high in spans:
        owner = owners.get(items[low].number, "")
        if owner in load and (not load[owner] or load[owner] + (high - low) / 2 <= quota[owner]):
            placed[low, high] = owner
            load[owner] += high - low
    for low, high in spans:
        if (low, high) not in placed:
            had = owners.get(items[low].number)
            owner = min(load, key=lambda name: (load[name] / quota[name], name != had))
            placed[low, high] = owner
            load[owner] += high - low
        owners.update((item.number, placed[low, high]) for item in items[low:high])
    return placed
