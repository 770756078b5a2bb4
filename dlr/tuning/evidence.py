"""The strengths that make one term's data most likely, with the other terms held as fitted.

A one-hot term's own Hessian is diagonal, and its penalty is banded. So this costs about as much
as the term has levels, and no matrix of the whole model is ever formed.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy

from dlr.arrays import Floats

_FIRST_STEP, _LAST_STEP = (
    1.6,
    0.19,
)  # of the search, in logs; the likelihood is flat on finer scales
_WORTHWHILE = 0.02  # of the log likelihood, for a step to be taken
_BAND_WORK = 2e8  # levels times the band's width squared; past it, smoothing is left as it is


class Evidence:
    """`curvature` and `pull` are (K, levels): the loss is ½·curvature·β² − pull·β."""

    def __init__(
        self,
        curvature: Floats,
        pull: Floats,
        differences: Sequence[Any],
        dispersion: float,
        one_hot: bool,
    ) -> None:
        self.dispersion, self.one_hot, size = dispersion, one_hot, curvature.shape[1]
        self.bands: list[Floats] = []
        order = np.arange(size)
        if differences:
            graph = sum(differences[1:], differences[0]).tocsr()
            order = scipy.sparse.csgraph.reverse_cuthill_mckee(graph, symmetric_mode=True)
            lower = [scipy.sparse.tril(each[order][:, order]).tocoo() for each in differences]
            width = 1 + max(int((each.row - each.col).max(initial=0)) for each in lower)
            for each in lower if size * width**2 <= _BAND_WORK else ():
                self.bands.append(np.zeros((width, size)))
                self.bands[-1][each.row - each.col, each.col] = each.data
        self.curvature, self.pull = curvature[:, order], pull[:, order]

    def __call__(self, strengths: Floats) -> float:
        """How much likelier the data is with the term, as a log. The ridge comes first."""
        prior = np.zeros_like(self.bands[0]) if self.bands else np.zeros((1, self.pull.shape[1]))
        prior[0] = strengths[0]
        for strength, band in zip(strengths[1:], self.bands, strict=False):
            prior += strength * band
        total, base = 0.0, _solved(prior, np.empty((prior.shape[1], 0)))[0]
        for curvature, pull in zip(self.curvature, self.pull, strict=True):
            posterior = prior.copy()
            posterior[0] += curvature
            log_determinant, solved = _solved(posterior, np.column_stack([pull, curvature]))
            fit, cost = pull @ solved[:, 0], log_determinant - base
            if self.one_hot:  # the intercept takes the common level, at no cost
                mass, mean = curvature.sum(), pull.sum()
                left = max(strengths[0] * solved[:, 1].sum(), 1e-300)
                fit += (strengths[0] * solved[:, 0].sum()) ** 2 / left - mean**2 / mass
                cost += math.log(left / mass)
            total += (fit / self.dispersion - cost) / 2
        return total

    def best(
        self, start: Floats, movable: Sequence[bool], lows: Floats, highs: Floats
    ) -> tuple[Floats, float]:
        """By a compass search in the logs of the strengths."""
        point = np.where(movable, np.clip(start, lows, highs), start)
        value, step = self(point), _FIRST_STEP
        axes = np.flatnonzero(movable[: 1 + len(self.bands)])
        while step > _LAST_STEP:
            moved = False
            for axis in axes:
                for sign in (1, -1):
                    before = value
                    while True:
                        trial = point.copy()
                        trial[axis] = np.clip(
                            point[axis] * math.exp(sign * step), lows[axis], highs[axis]
                        )
                        if (
                            trial[axis] == point[axis]
                            or not (found := self(trial)) > value + _WORTHWHILE
                        ):
                            break
                        point, value, moved = trial, found, True
                    if value > before:
                        break
            step /= 1 if moved and len(axes) > 1 else 2
        return point, value


def _solved(band: Floats, vectors: Floats) -> tuple[float, Floats]:
    """The log determinant of a banded matrix, and its inverse times the vectors."""
    if len(band) == 1:
        return float(np.log(band).sum()), vectors / band.T
    factor, failed = scipy.linalg.lapack.dpbtrf(band, lower=True)
    if failed:
        return math.nan, vectors
    solved = scipy.linalg.lapack.dpbtrs(factor, vectors, lower=True)[0] if vectors.size else vectors
    return 2 * float(np.log(factor[0]).sum()), solved
