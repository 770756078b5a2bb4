"""Products and moments of plain numbers, stored as (columns, rows). Four columns share a loop."""

from __future__ import annotations

import numpy as np

from dlr.arrays import Floats
from dlr.compiled import exact_kernel, kernel


@kernel
def dense_gather(dense: Floats, centres: Floats, low: int, coef: Floats, out: Floats) -> None:
    width, high = len(dense), low + len(out)
    for j in range(0, width - 3, 4):
        a, b = dense[j, low:high], dense[j + 1, low:high]
        c, d = dense[j + 2, low:high], dense[j + 3, low:high]
        p, q, r, s = coef[j], coef[j + 1], coef[j + 2], coef[j + 3]
        w, x, y, z = centres[j], centres[j + 1], centres[j + 2], centres[j + 3]
        for i in range(len(out)):
            left = p * _less(a[i], w) + q * _less(b[i], x)
            out[i] += left + (r * _less(c[i], y) + s * _less(d[i], z))
    for j in range(width - width % 4, width):
        a, p, w = dense[j, low:high], coef[j], centres[j]
        for i in range(len(out)):
            out[i] += p * _less(a[i], w)


@kernel
def dense_scatter(
    dense: Floats, centres: Floats, low: int, values: Floats, squared: bool, out: Floats
) -> None:
    width, high = len(dense), low + len(values)
    for j in range(0, width - 3, 4):
        a, b = dense[j, low:high], dense[j + 1, low:high]
        c, d = dense[j + 2, low:high], dense[j + 3, low:high]
        w, x, y, z = centres[j], centres[j + 1], centres[j + 2], centres[j + 3]
        p = q = r = s = 0.0
        for i in range(len(values)):
            p += values[i] * _power(_less(a[i], w), squared)
            q += values[i] * _power(_less(b[i], x), squared)
            r += values[i] * _power(_less(c[i], y), squared)
            s += values[i] * _power(_less(d[i], z), squared)
        for k, total in enumerate((p, q, r, s)):
            out[j + k] += total
    for j in range(width - width % 4, width):
        a, w, p = dense[j, low:high], centres[j], 0.0
        for i in range(len(values)):
            p += values[i] * _power(_less(a[i], w), squared)
        out[j] += p


@kernel
def _power(value: float, squared: bool) -> float:
    return value * value if squared else value


@exact_kernel
def _less(value: float, centre: float) -> float:
    """Centring comes before any product, so that no digits cancel. NaN counts as the centre."""
    return value - centre if value == value else 0.0


@kernel
def moments(dense: Floats, weights: Floats, out: Floats) -> None:
    """Each column's weight, mean and squared deviations, over the values that are not NaN."""
    for j in range(len(dense)):
        column, mean = dense[j], 0.0
        for x in column:
            if x == x:
                mean = np.float64(x)  # one of its own, so that a constant's mean is exact
                break
        for _ in range(2):  # again about the mean, if the first value was far from it
            weight, total, squares = 0.0, 0.0, 0.0
            for i in range(len(column)):
                x = column[i] - mean
                w, x = (weights[i], x) if x == x else (0.0, 0.0)
                weight, total, squares = weight + w, total + w * x, squares + w * x * x
            shift = total / weight if weight > 0 else 0.0
            mean, squares = mean + shift, squares - shift * total
            if not shift * total > 100 * squares:
                break
        out[0, j], out[1, j], out[2, j] = weight, mean, squares
