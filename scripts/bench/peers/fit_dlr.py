"""`dlr.train`, driven and timed exactly as the peers are."""

from dataclasses import dataclass
from typing import Any

from bench.datasets import TARGET
from bench.peers.encode import Source
from bench.problem import Problem
from dlr import Model, train


@dataclass(frozen=True)
class Trained:
    model: Model

    def figures(self, problem: Problem) -> dict[str, Any]:
        return {name: self.model.info[name] for name in ("objective", "passes", "converged")}


def fit(source: Source, problem: Problem) -> Trained:
    return Trained(
        train(source.load(), TARGET, family=problem.family, l2=problem.l2, l1=problem.l1)
    )
