"""interpret's Explainable Boosting Machine. It has its own objective, so test rows judge it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from interpret.glassbox import ExplainableBoostingClassifier
from sklearn.metrics import log_loss

from bench.datasets import TARGET
from bench.peers.encode import CORES, Source
from bench.problem import Problem


@dataclass(frozen=True)
class Boosted:
    estimator: ExplainableBoostingClassifier
    test: Path | None

    def figures(self, problem: Problem) -> dict[str, Any]:
        # The bags are fitted in other processes, so this one's peak would be too low.
        figures: dict[str, Any] = {"converged": True, "peak_bytes": None}
        if self.test:
            frame = pd.read_parquet(self.test)
            target = frame.pop(TARGET)
            figures["test_loss"] = log_loss(target, self.estimator.predict_proba(frame))
        return figures


def fit(source: Source, problem: Problem, **settings: Any) -> Boosted:
    frame = pd.read_parquet(source.folder)
    target = frame.pop(TARGET)
    estimator = ExplainableBoostingClassifier(n_jobs=CORES, **settings)  # its default spares a core
    return Boosted(estimator.fit(frame, target), source.test)
