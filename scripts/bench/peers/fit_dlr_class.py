"""dlr's scikit-learn estimator, driven, timed and scored exactly as the peers are."""

from bench.peers.encode import Source
from bench.peers.fitted import Fitted
from bench.problem import Problem
from dlr import LogisticRegression


def fit(source: Source, problem: Problem) -> Fitted:
    matrix, target = source.load()
    estimator = LogisticRegression(l2=problem.l2, l1=problem.l1)
    return Fitted(estimator.fit(matrix, target), matrix, target)
