"""Edges chosen from the target, out of a fine histogram that merges across blocks."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from dlr.arrays import Floats, or_ones
from dlr.data.fragments import Batch
from dlr.features.bins import Bin
from dlr.features.target import Target

FINE_BINS = 512
_LEAST_SHARE = 0.005  # of the rows in a bin, unless the term says otherwise
_LEAST_GAIN = 12  # as a chi-square; the best of many splits on noise seldom reaches it


def fine_histograms(terms: Sequence[Bin], target: Target, batch: Batch) -> Floats:
    """(terms, sums, bins): the weight, then the weighted target or classes, then the squares."""
    batch = target.usable(batch)
    response = target.response(batch)
    mass, y = or_ones(response.mass(), len(response.y)), response.y
    if target.family == "poisson" and response.offset is not None:  # rates, by exposure
        mass, y = mass * np.exp(response.offset), y / np.exp(response.offset)
    ys = [y == k for k in range(len(target.classes))] if len(target.classes) > 2 else [y]
    sums = [mass, *(mass * each for each in ys), mass * sum(each * each * 1.0 for each in ys)]
    size = max(len(term.names) for term in terms)
    codes = (term.coded(batch).codes for term in terms)
    return np.array([[np.bincount(own, each, size) for each in sums] for own in codes], float)


def tree_edges(fine: Bin, sums: Floats, bins: int, min_share: float | None) -> tuple[float, ...]:
    """Make the split that most reduces the squared error, until none is worth making."""
    total = sums.sum(axis=1)
    least = (min_share or _LEAST_SHARE) * total[0]
    variance = (total[-1] - total[1:-1] @ total[1:-1] / total[0]) / total[0]
    running = np.cumsum(np.pad(sums[:-1, : fine.intervals], ((0, 0), (1, 0))), axis=1)

    def best_split(low: int, high: int) -> tuple[float, int]:
        left, right = (
            running[:, low + 1 : high] - running[:, [low]],
            running[:, [high]] - running[:, low + 1 : high],
        )
        allowed = np.flatnonzero((left[0] >= least) & (right[0] >= least))
        left, right = left[:, allowed], right[:, allowed]
        difference = ((left[1:] / left[0] - right[1:] / right[0]) ** 2).sum(axis=0)
        gains = difference * left[0] * right[0] / (left[0] + right[0])
        return (
            (float(gains.max()), low + 1 + int(allowed[gains.argmax()]))
            if len(gains)
            else (0.0, low)
        )

    cuts, splits = [0, fine.intervals], dict[tuple[int, int], tuple[float, int]]()
    while len(cuts) <= bins:
        splits = {span: splits.get(span) or best_split(*span) for span in pairwise(cuts)}
        gain, cut = max(splits.values())
        if gain <= _LEAST_GAIN * variance:
            break
        cuts = sorted([*cuts, cut])
    return tuple((fine.edges or ())[cut - 1] for cut in cuts[1:-1])
