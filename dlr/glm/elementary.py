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
_ATANH_SERIES = tuple(2 / n for n in range(19, 0, -2))
_UNDERFLOW = -708.0


@exact_kernel
def _series(coefficients: tuple[float, ...], x: float) -> float:
    """Highest power first. Even and odd powers go apart, so that two chains run at once."""
    odd, even = coefficients[0], coefficients[1]
    for i in range(2, len(coefficients), 2):
        odd, even = odd * (x * x) + coefficients[i], even * (x * x) + coefficients[i + 1]
    return odd * x + even


@exact_kernel
def _exp(x: float) -> float:
    """For x ≤ 0."""
    rounded = x * (1 / math.log(2)) + _ROUNDER
    power = rounded - _ROUNDER
    series = _series(_EXP_SERIES, (x - power * _LN2_HIGH) - power * _LN2_LOW)
    scale = np.int64((np.float64(rounded).view(np.int64) + 1023) << 52).view(np.float64)
    return 0.0 if x < _UNDERFLOW else series * scale


@exact_kernel
def _log1p(x: float) -> float:
    """For x from 0 to 1, as twice an inverse hyperbolic tangent."""
    large = x > math.sqrt(2) - 1
    z = (x - 1 if large else x) / (x + 3 if large else x + 2)
    return _series(_ATANH_SERIES, z * z) * z + (math.log(2) if large else 0.0)


@exact_kernel
def _exps(values: Floats) -> None:
    for i in range(len(values)):
        values[i] = _exp(values[i])


@exact_kernel
def _logit(margin: Floats, y: Floats, loss: Floats, gradient: Floats) -> None:
    """Three short loops overlap their rows better than one long one."""
    for i in range(len(margin)):
        gradient[i] = _exp(-abs(margin[i]))
    for i in range(len(margin)):
        loss[i] = _log1p(gradient[i])
    for i in range(len(margin)):
        x, small, yes = margin[i], gradient[i], np.float64(y[i])
        loss[i] += (1 - yes) * x if x > 0 else -yes * x
        gradient[i] = ((1 - yes) - yes * small if x > 0 else (1 - yes) * small - yes) / (1 + small)


@exact_kernel
def _bends(margin: Floats, out: Floats) -> None:
    for i in range(len(margin)):
        small = _exp(-abs(margin[i]))
        out[i] = small / ((1 + small) * (1 + small))


def exp_of_negative(values: Floats) -> Floats:
    """In place, where the values are contiguous."""
    values = np.ascontiguousarray(values)
    _exps(values.reshape(-1))
    return values


def logit_loss(margin: Floats, y: Any) -> tuple[Floats, Floats]:
    """log(1 + exp(margin)) - y·margin, and its derivative. No digits cancel at any margin."""
    loss, gradient = np.empty((2, *margin.shape))
    _logit(margin.ravel(), y.ravel(), loss.reshape(-1), gradient.reshape(-1))
    return loss, gradient


def logit_curvature(margin: Floats) -> Floats:
    curvature = np.empty(margin.shape)
    _bends(margin.ravel(), curvature.reshape(-1))
    return curvature
