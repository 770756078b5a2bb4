"""A peer's fitted model, and the objective by which every side is judged."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import logsumexp, xlogy

from bench.peers.encode import Floats
from bench.problem import Problem

# Half the unit deviance of each row, from margins (K, rows).
LOSSES = {
    "binomial": lambda margin, y: np.logaddexp(0, margin[0]) - y * margin[0],
    "poisson": lambda margin, y: xlogy(y, y) - y * margin[0] - y + np.exp(margin[0]),
    "gaussian": lambda margin, y: np.square(y - margin[0]) / 2,
    "gamma": lambda margin, y: y * np.exp(-margin[0]) - np.log(y) + margin[0] - 1,  # log link
    "multinomial": lambda margin, y: (
        logsumexp(margin, axis=0) - margin[y.astype(int), np.arange(len(y))]
    ),
}


@dataclass(frozen=True)
class Coefficients:
    """Stands in for an estimator, where a library has none in scikit-learn's shape."""

    coef_: Floats
    intercept_: float


@dataclass(frozen=True)
class Fitted:
    estimator: Any  # has `coef_` and `intercept_`, as in scikit-learn
    matrix: Any  # the model's columns: anything that multiplies a vector with `@`
    target: Floats
    errors: Floats | None = None

    def figures(self, problem: Problem) -> dict[str, Any]:
        objective = self.objective(problem)
        return {"objective": objective, "converged": objective < self.objective_at_zero(problem)}

    def objective(self, problem: Problem) -> float:
        """Divided by the rows, and summed in double precision whatever the fit used."""
        beta = np.atleast_2d(self.estimator.coef_).astype(np.float64)
        products = [self.matrix @ each.astype(self.matrix.dtype) for each in beta]
        margin = np.array(products, np.float64) + np.reshape(self.estimator.intercept_, (-1, 1))
        penalty = problem.l2 * np.square(beta).sum() / 2 + problem.l1 * np.abs(beta).sum()
        return self._mean_loss(problem, margin) + float(penalty) / len(self.target)

    def objective_at_zero(self, problem: Problem) -> float:
        margins = len(np.atleast_2d(self.estimator.coef_))
        return self._mean_loss(problem, np.zeros((margins, len(self.target))))

    def _mean_loss(self, problem: Problem, margin: Floats) -> float:
        return float(LOSSES[problem.family](margin, self.target.astype(np.float64)).mean())
