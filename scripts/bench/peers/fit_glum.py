"""glum, on tabmat's categorical matrices: a one-hot term is stored as its codes."""

from typing import Any

import numpy as np
import pandas as pd
import tabmat
from glum import GeneralizedLinearRegressor

from bench.peers.encode import Source
from bench.peers.fitted import Fitted


def fit(source: Source, dtype: str = "float64", **settings: Any) -> Fitted:
    matrix, target = _matrix(source, np.dtype(dtype)), source.target(dtype)
    # glum averages the loss over the rows, so the penalty is divided by them too.
    estimator = GeneralizedLinearRegressor(
        family="binomial", alpha=1 / len(target), l1_ratio=0, copy_X=False, **settings
    )
    return Fitted(estimator.fit(matrix, target), matrix, target)


def _matrix(source: Source, dtype: np.dtype[Any]) -> tabmat.MatrixBase:
    if not source.binned:
        return tabmat.DenseMatrix(source.numbers(dtype))
    # Through pandas, because tabmat checks bare codes in a Python loop that outlasts the fit.
    columns = (
        pd.Categorical.from_codes(term.codes, pd.RangeIndex(term.levels), validate=False)
        for term in source.terms()
    )
    return tabmat.SplitMatrix([tabmat.CategoricalMatrix(each, dtype=dtype) for each in columns])
