"""Choosing the edges of bins from a weighted sample."""

from __future__ import annotations

import decimal
import math

import numpy as np

from dlr.arrays import Floats, Ints

_READABLE_DIGITS = 6


def distinct(values: Floats, weights: Floats | None) -> tuple[Floats, Floats]:
    """The finite values in order, each with its total weight."""
    finite = np.isfinite(values)
    if weights is None:
        ordered = np.sort(values[finite])
        starts = np.flatnonzero(
            np.concatenate([[True], ordered[1:] != ordered[:-1]])[: len(ordered)]
        )
        return ordered[starts].astype(float), np.diff(starts, append=len(ordered)).astype(float)
    found, which = np.unique(values[finite], return_inverse=True)
    return found.astype(float), np.bincount(which, weights[finite], len(found)).astype(float)


def uniform_edges(values: Floats, bins: int) -> list[float]:
    if len(values) < 2:
        return []
    shares = np.arange(1, bins) / bins
    edges = values[0] * (1 - shares) + values[-1] * shares
    half_range = max(values[-1] / 2 - values[0] / 2, math.ulp(0))  # the whole may overflow
    digits = 10 - math.floor(math.log10(half_range))  # drop rounding noise
    return sorted({round(float(edge), digits) for edge in edges})


def quantile_cuts(weights: Floats, bins: int) -> Ints:
    """Where in the distinct values each bin but the first begins.

    A value that would fill a bin by itself gets just one, and the others share the rest.
    """
    if len(weights) <= bins:
        return np.arange(1, len(weights))
    heaviest = np.sort(np.partition(weights, -bins)[-bins:])[::-1]
    shares = (weights.sum() - np.cumsum(heaviest) + heaviest) / np.arange(bins, 0, -1)
    share = shares[np.argmax(heaviest <= shares)]
    if share <= 0:  # the other values are the extremes, which have no weight
        return np.flatnonzero(weights > 0)[1:]
    position = np.concatenate([[0], np.cumsum(np.minimum(weights, share))]) / share
    heavy = np.flatnonzero(weights >= share)
    anchors = np.unique(np.concatenate([[0, len(weights)], heavy, heavy + 1]))
    position = np.interp(position, position[anchors], np.floor(position[anchors] + 0.5))
    wanted = np.arange(1, bins)
    above = np.searchsorted(position, wanted - 1e-9)
    cuts = above - (position[above] - wanted > wanted - position[above - 1] + 1e-9)
    return np.unique(cuts[(cuts > 0) & (cuts < len(weights))])


def edges_at(values: Floats, cuts: Ints) -> list[float]:
    return [_readable(float(values[cut - 1]), float(values[cut])) for cut in cuts]


def _readable(below: float, value: float) -> float:
    """A number with few digits that is above `below` and at most `value`."""
    if value.is_integer() or float(f"{value:.{_READABLE_DIGITS}g}") == value:
        return value + 0.0
    for digits in range(3, 17):
        context = decimal.Context(digits, decimal.ROUND_FLOOR)
        if (short := float(context.create_decimal(value))) > below:
            return short
    return value


def merge_small(edges: list[float], values: Floats, weights: Floats, least: float) -> list[float]:
    """Join the lightest bin to its lighter neighbour until each weighs at least `least`."""
    edges = list(edges)
    bins = np.searchsorted(edges, values, "right")
    sizes = np.bincount(bins, weights, len(edges) + 1).tolist()
    while edges and min(sizes) < least:
        i = sizes.index(min(sizes))
        if i == len(edges) or (i > 0 and sizes[i - 1] <= sizes[i + 1]):
            i -= 1
        sizes[i : i + 2] = [sizes[i] + sizes[i + 1]]
        del edges[i]
    return edges
