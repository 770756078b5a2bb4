"""exp and log as loops that vectorise, to within two units in the last place.

NumPy vectorises these for float64 only with AVX-512. Elsewhere they took most of a pass.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from dlr.arrays import Floats
from dlr.compiled import exact_kernel

_ROUNDER = 1.5 * 2.0**52  # adding it rounds to a whole number, which is then the low bits
_LN2_HIGH, _LN2_LOW = 0.6931471803691238, 1.9082149292705877e-10  # whole multiples are exact
_EXP_SERIES = tuple(1 / math.factorial(n) for n in range(13, -1, -1))
_ATANH_SERIES = tuple(2 / n for n in range(21, 0, -2))
_UNDERFLOW = -708.0


@exact_kernel
def _exp(x: float) -> float:
    """For x ≤ 0."""
    rounded = x * (1 / math.log(2)) + _ROUNDER
    power = rounded - _ROUNDER
    rest, series = (x - power * _LN2_HIGH) - power * _LN2_LOW, 0.0
    for coefficient in _EXP_SERIES:
        series = series * rest + coefficient
    scale = np.int64((np.float64(rounded).view(np.int64) + 1023) << 52).view(np.float64)
    return 0.0 if x < _UNDERFLOW else series * scale


@exact_kernel
def _log1p(x: float) -> float:
    """For x from 0 to 1, as twice an inverse hyperbolic tangent."""
    large = x > math.sqrt(2) - 1
    z = (x - 1 if large else x) / (x + 3 if large else x + 2)
    series = 0.0
    for coefficient in _ATANH_SERIES:
        series = series * (z * z) + coefficient
    return series * z + (math.log(2) if large else 0.0)


@exact_kernel
def _exps(values: Floats) -> None:
    for i in range(len(values)):
        values[i] = _exp(values[i])


@exact_kernel
def _logit(margin: Floats, y: Floats, loss: Floats, gradient: Floats) -> None:
    for i in range(len(margin)):
        x, small = margin[i], _exp(-abs(margin[i]))
        loss[i] = ((1 - y[i]) * x if x > 0 else -y[i] * x) + _log1p(small)
        gradient[i] = ((1 - y[i]) - y[i] * small if x > 0 else (1 - y[i]) * small - y[i]) / (
            1 + small
        )


def exp_of_negative(values: Floats) -> Floats:
    """In place, where the values are contiguous."""
    values = np.ascontiguousarray(values)
    _exps(values.reshape(-1))
    return values


def logit_loss(margin: Floats, y: Any) -> tuple[Floats, Floats]:
    """log(1 + exp(margin)) - y·margin, and its derivative. No digits cancel at any margin."""
    loss, gradient = np.empty((2, *margin.shape))
    _logit(margin.ravel(), y.astype(float).ravel(), loss.reshape(-1), gradient.reshape(-1))
    return loss, gradient


def logit_curvature(margin: Floats) -> Floats:
    small = exp_of_negative(-np.abs(margin))
    return small / (1 + small) ** 2
