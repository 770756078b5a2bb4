"""glum, on tabmat's categorical matrices: a one-hot term is stored as its codes."""

from typing import Any

import numpy as np
import pandas as pd
import scipy.linalg
import tabmat
from glum import GeneralizedLinearRegressor

from bench.peers.encode import Floats, Source
from bench.peers.fitted import Fitted
from bench.peers.sources import Sparse
from bench.problem import Problem


def fit(source: Source, problem: Problem, dtype: str = "float64", **settings: Any) -> Fitted:
    matrix, target = _matrix(source, np.dtype(dtype)), source.target(dtype)
    # glum averages the loss over the rows, so the penalty is divided by them too.
    estimator = GeneralizedLinearRegressor(
        family=problem.family,
        alpha=problem.strength / len(target),
        l1_ratio=problem.l1_ratio,
        copy_X=False,
        **settings,
    )
    estimator.fit(matrix, target)
    errors = _errors(estimator, matrix, problem) if problem.errors else None
    return Fitted(estimator, matrix, target, errors)


def _errors(estimator: Any, matrix: tabmat.MatrixBase, problem: Problem) -> Floats:
    """Of a logistic fit. Straight from one sandwich product, which is the least work possible."""
    mean = estimator.predict(matrix)
    weights = (mean * (1 - mean)).astype(matrix.dtype)
    inner = matrix.sandwich(weights) + problem.l2 * np.eye(matrix.shape[1])
    edge = matrix.transpose_matvec(weights)
    hessian = np.block([[weights.sum(dtype=float), edge], [edge[:, None], inner]])
    return np.sqrt(scipy.linalg.inv(hessian).diagonal())


def _matrix(source: Source, dtype: np.dtype[Any]) -> tabmat.MatrixBase:
    if isinstance(source, Sparse):
        return tabmat.SparseMatrix(source.matrix(dtype).tocsc())
    if not source.binned:
        return tabmat.DenseMatrix(source.numbers(dtype))
    # Through pandas, because tabmat checks bare codes in a Python loop that outlasts the fit.
    columns = (
        pd.Categorical.from_codes(term.codes, pd.RangeIndex(term.levels), validate=False)
        for term in source.terms()
    )
    return tabmat.SplitMatrix([tabmat.CategoricalMatrix(each, dtype=dtype) for each in columns])
