"""A peer's fitted model, and the objective by which every side is judged."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bench.peers.encode import Floats


@dataclass(frozen=True)
class Fitted:
    estimator: Any  # has `coef_` and `intercept_`, as in scikit-learn
    matrix: Any  # the model's columns: anything that multiplies a vector with `@`
    target: Floats

    def objective(self) -> float:
        """(Σ log loss + ½‖β‖²) / rows, summed in double precision whatever the fit used."""
        beta = np.ravel(self.estimator.coef_)
        product = self.matrix @ beta.astype(self.matrix.dtype)
        margin = product.astype(np.float64) + np.ravel(self.estimator.intercept_)
        loss = np.logaddexp(0, margin) - self.target * margin
        return float(loss.sum() + np.square(beta, dtype=np.float64).sum() / 2) / len(loss)
