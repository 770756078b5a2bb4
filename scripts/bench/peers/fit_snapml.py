"""Snap ML, in single precision, which is what it computes in."""

from typing import Any

import numpy as np
from snapml import LogisticRegression

from bench.peers.encode import CORES, Source
from bench.peers.fitted import Fitted
from bench.problem import Problem


def fit(source: Source, problem: Problem, **settings: Any) -> Fitted:
    matrix, target = source.matrix(np.float32), source.target(np.float32)
    # Snap ML can't leave the intercept unpenalised. Its answer is scored like the others.
    estimator = LogisticRegression(
        regularizer=problem.strength,
        penalty="l1" if problem.l1 else "l2",
        dual=not problem.l1,
        fit_intercept=True,
        n_jobs=CORES,
        **settings,
    )
    estimator.fit(matrix, target)
    return Fitted(estimator, matrix, target)
