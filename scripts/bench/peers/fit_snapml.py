"""Snap ML, in single precision, which is what it computes in."""

from typing import Any

import numpy as np
from snapml import LogisticRegression

from bench.peers.encode import CORES, Source
from bench.peers.fitted import Fitted


def fit(source: Source, **settings: Any) -> Fitted:
    matrix, target = source.matrix(np.float32), source.target(np.float32)
    # Snap ML can't leave the intercept unpenalised. Its answer is scored like the others.
    estimator = LogisticRegression(regularizer=1.0, fit_intercept=True, n_jobs=CORES, **settings)
    estimator.fit(matrix, target)
    return Fitted(estimator, matrix, target)
