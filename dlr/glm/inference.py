"""Standard errors and tests, from the Hessian at the optimum."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import scipy

from dlr.arrays import Floats, Mask
from dlr.glm.cholesky import Cholesky, dependent_columns
from dlr.glm.objective import ALL_ROWS, Hessian, Objective
from dlr.glm.sketch import sampling

MAX_COLUMNS = 20_000  # the covariance then takes 3.2 GB, and minutes to invert


def aliased_columns(objective: Objective, coef: Floats) -> Mask:
    """For each margin, the unpenalised columns that earlier ones determine."""
    layout = objective.layout
    groups = tuple((k,) for k in range(objective.family.margins))
    # Columns that are independent in a sample are so in all rows, which spares a full pass.
    for sample in dict.fromkeys([sampling(objective, layout.width, 0), ALL_ROWS]):
        found = []
        for gram, free in zip(
            objective.grams(coef, "expected", groups, sample), layout.free, strict=True
        ):
            fixed = np.flatnonzero(~free)
            gram[fixed], gram[:, fixed] = 0, 0
            penalised = np.flatnonzero(objective.penalty.ridge > 0)
            gram[penalised, penalised] = 2 * gram[penalised, penalised] + 1
            found.append(dependent_columns(gram) & free)
        if not np.any(found):
            break
    return np.array(found)


@dataclass(frozen=True)
class Covariance:
    """Of the solver's coefficients: one matrix for each group of margins."""

    matrices: list[Floats]
    objective: Objective

    def standard_errors(self, centres: Floats) -> Floats:
        """(K, columns), in the data's units; NaN for fixed columns."""
        layout = self.objective.layout
        width = layout.width
        intercept = -centres / layout.scale  # as a combination of the solver's coefficients
        intercept[0] = 1
        variances = []
        for matrix in self.matrices:
            for low in range(0, len(matrix), width):
                own = matrix[low : low + width, low : low + width]
                variances.append(own.diagonal() / layout.scale**2)
                variances[-1][0] = intercept @ own @ intercept
        return np.where(layout.free, np.sqrt(np.maximum(variances, 0)), np.nan)

    def wald(self, coef: Floats, span: slice, is_tied: bool) -> tuple[float, int]:
        """The statistic and degrees of freedom for "this term has no effect".

        A tied term has no reference level, and is tested through its differences from the first.
        """
        layout, statistic, freedom = self.objective.layout, 0.0, 0
        for group, matrix in zip(self.objective.groups, self.matrices, strict=True):
            chosen = np.zeros((len(group), layout.width), bool)
            chosen[:, span] = layout.free[list(group), span]
            if self.objective.is_overparametrised:
                chosen[0] = False  # the first class follows from the others
            places = np.flatnonzero(chosen)
            values = self.objective.shaped(coef)[list(group)].ravel()[places]
            own = matrix[np.ix_(places, places)]
            if self.objective.is_overparametrised:
                first = places % layout.width
                values = values - coef[first]
                own += matrix[np.ix_(first, first)] - matrix[np.ix_(first, places)]
                own -= matrix[np.ix_(places, first)]
            if is_tied and len(places):
                size = span.stop - span.start
                base = np.arange(len(places)) // size * size
                rest = np.flatnonzero(base != np.arange(len(places)))
                own = own[rest] - own[base[rest]]
                values, own = (values - values[base])[rest], own[:, rest] - own[:, base[rest]]
            if len(values):
                statistic += float(values @ Cholesky(np.ascontiguousarray(own)).solve(values))
                freedom += len(values)
        return statistic, freedom


def covariance(
    objective: Objective, coef: Floats, hessian: Hessian | None, robust: bool, dispersion: float
) -> Covariance:
    """`hessian` is the one that the solver last used, which this uses up.

    Model-based errors use expected information, as R does; the sandwich uses observed, as
    statsmodels and Stata do. For a canonical link all are the same matrix.
    """
    family = objective.family
    if hessian is None or family.link_name != family.links[0]:
        if hessian is not None:
            hessian.factors.clear()
        hessian = objective.hessian(coef, "observed" if robust else "expected")
    matrices = [factor.into_inverse() for factor in hessian.factors]
    for matrix, free in zip(
        matrices, objective.layout.free.reshape(len(matrices), -1), strict=True
    ):
        fixed = np.flatnonzero(~free)
        matrix[fixed, fixed] = 0
        matrix *= 1 if robust else dispersion
    if robust:
        meats = objective.grams(coef, "scores", objective.groups)
        for bread, meat in zip(matrices, meats, strict=True):
            np.matmul(bread @ meat, bread, out=meat)
        matrices = meats
    return Covariance(matrices, objective)


def two_sided_p(z: Floats, freedom: float | None) -> Floats:
    """From Student's t where the dispersion was estimated, as in R; otherwise from the normal."""

    return np.asarray(
        2 * (scipy.special.stdtr(freedom, -abs(z)) if freedom else scipy.special.ndtr(-abs(z)))
    )


def critical_value(level: float, freedom: float | None) -> float:

    upper = (1 + level) / 2
    return float(scipy.special.stdtrit(freedom, upper) if freedom else scipy.special.ndtri(upper))


def wald_p(statistic: float, freedom: int) -> float:

    return float(scipy.special.chdtrc(freedom, statistic))
