"""scikit-learn, on CSR or a dense array."""

from typing import Any

from sklearn.linear_model import LogisticRegression

from bench.peers.encode import Source
from bench.peers.fitted import Fitted

MAX_ITERATIONS = 10_000  # out of reach, so that the tolerance or the time limit ends the fit


def fit(source: Source, dtype: str = "float64", **settings: Any) -> Fitted:
    matrix, target = source.matrix(dtype), source.target(dtype)
    estimator = LogisticRegression(C=1.0, max_iter=MAX_ITERATIONS, **settings)
    return Fitted(estimator.fit(matrix, target), matrix, target)
