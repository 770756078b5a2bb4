"""How much crossing two terms would gain, from their cells' sums of gradient and curvature."""

from __future__ import annotations

import numpy as np

from dlr.arrays import Floats, or_ones
from dlr.blocks.rows import Rows
from dlr.glm.family import Family
from dlr.glm.partial import Sums
from dlr.glm.sums import gram_weights

_SHRINKAGES = 4.0 ** np.arange(-4, 4)  # ridges to try, relative to a cell's mean curvature
_CENTRINGS = 3


def residual_weights(family: Family, coef: Floats, rows: Rows) -> Floats:
    """Each margin's gradient, then its curvature. As W of XᵀWX, they give all pairs."""
    own = tuple((k, k) for k in range(len(coef)))
    gradient = family.loss(rows.all_margins(coef), rows.response.y)[1]
    gradient = gradient * or_ones(rows.response.mass(), rows.block.rows)
    return np.vstack([gradient, gram_weights(family, coef, own, "expected", rows)])


def noise_sums(family: Family, coef: Floats, rows: Rows) -> Sums:
    """The gradient's squares, and what the family expects of them."""
    gradient, curvature = np.split(residual_weights(family, coef, rows), 2)
    times = or_ones(rows.response.weight, rows.block.rows)
    return Sums((np.array([(gradient**2 / times).sum(), curvature.sum()]),))


def pair_gain(cells: Floats, dispersion: float) -> tuple[float, float]:
    """The log evidence for an effect of each cell (2K, rows, columns), and the best ridge."""
    gradient, curvature = np.split(cells, 2)
    rows, columns = (np.count_nonzero(curvature.sum(axis=(0, other))) for other in (2, 1))
    occupied = np.count_nonzero(curvature.sum(axis=0))
    freedom = occupied - rows - columns + 1
    if freedom <= 0:
        return 0.0, 1.0
    for axis in (1, 2) * _CENTRINGS:  # what the two terms could take up alone is no gain
        means = gradient.sum(axis, keepdims=True) / (curvature.sum(axis, keepdims=True) + 1e-300)
        gradient = gradient - curvature * means
    used = curvature > 0
    gradient, curvature = gradient[used], curvature[used]
    ridges = curvature.mean() * _SHRINKAGES[:, None]
    fit = (gradient**2 / (curvature + ridges)).sum(axis=1) / dispersion
    # Sparse cells lose less to the two terms than their share, so the discount is capped.
    cost = np.log1p(curvature / ridges).sum(axis=1) * max(freedom / occupied, 0.5)
    best = np.argmax(fit - cost)
    return float(fit[best] - cost[best]) / 2, float(ridges[best, 0])
