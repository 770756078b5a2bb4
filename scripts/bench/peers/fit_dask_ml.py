"""dask-ml, on Dask's threads. Its `newton` takes no penalty; the answer is scored like the rest."""

from typing import Any

import dask.array as da
import numpy as np
import scipy.sparse
import sparse
from dask_ml.linear_model import LogisticRegression

from bench.peers.encode import Source
from bench.peers.fitted import Coefficients, Fitted
from bench.problem import Problem

CHUNK_ROWS = 250_000  # several chunks for each core, each large enough to hide Dask's overhead


def fit(source: Source, problem: Problem, **settings: Any) -> Fitted:
    matrix, target = source.matrix(np.float64), source.target(np.float64)
    labels = da.from_array(target, CHUNK_ROWS, name=False)
    if not source.binned:
        estimator = LogisticRegression(C=1 / problem.l2, **settings)
        estimator.fit(da.from_array(matrix, (CHUNK_ROWS, -1), name=False), labels)
        return Fitted(estimator, matrix, target)
    # It can't add an intercept to sparse chunks, so that is a column here, and penalised.
    # Normalising would make the chunks dense and change the penalty.
    chunks = [_chunk(matrix[at : at + CHUNK_ROWS]) for at in range(0, len(target), CHUNK_ROWS)]
    estimator = LogisticRegression(
        C=1 / problem.l2, fit_intercept=False, solver_kwargs={"normalize": False}, **settings
    )
    coef = estimator.fit(da.concatenate(chunks), labels).coef_
    return Fitted(Coefficients(coef[:-1], coef[-1]), matrix, target)


def _chunk(rows: scipy.sparse.csr_matrix) -> da.Array:
    ones = scipy.sparse.csr_matrix(np.ones((rows.shape[0], 1)))
    whole = sparse.COO.from_scipy_sparse(scipy.sparse.hstack([rows, ones], format="csr"))
    return da.from_array(whole, -1, name=False, asarray=False)
