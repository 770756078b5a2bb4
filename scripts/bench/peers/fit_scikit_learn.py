"""scikit-learn, on CSR or a dense array."""

from typing import Any

from sklearn.linear_model import LogisticRegression, PoissonRegressor

from bench.peers.encode import Source
from bench.peers.fitted import Fitted
from bench.problem import Problem

MAX_ITERATIONS = 10_000  # out of reach, so that the tolerance or the time limit ends the fit


def fit(source: Source, problem: Problem, dtype: str = "float64", **settings: Any) -> Fitted:
    matrix, target = source.matrix(dtype), source.target(dtype)
    settings |= {"max_iter": MAX_ITERATIONS}
    if problem.family == "poisson":
        estimator = PoissonRegressor(alpha=problem.l2 / len(target), **settings)
    else:
        estimator = LogisticRegression(
            C=1 / problem.strength, l1_ratio=problem.l1_ratio, **settings
        )
    return Fitted(estimator.fit(matrix, target), matrix, target)
