"""The design matrix that training works on, as Dask arrays."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import scipy

from dlr.arrays import Floats, Ints
from dlr.blocks.parts import Dense
from dlr.blocks.rows import Rows
from dlr.data import where
from dlr.engine.arrays import as_array
from dlr.engine.runner import running
from dlr.errors import InputError
from dlr.settings import Settings
from dlr.workflows.fit import balanced
from dlr.workflows.prepare import prepare
from dlr.workflows.problem import references
from dlr.workflows.train import check
from dlr.workflows.validation import split


@dataclass(frozen=True)
class Design:
    """Without held-out rows, rows with no target, the intercept and reference levels."""

    X: Any  # a Dask array of SciPy CSR chunks, in the data's units
    y: Any  # for classes, each row's place in `classes`
    names: list[str]
    classes: tuple[str, ...]
    weight: Any = None
    offset: Any = None


def design(data: Any, settings: Settings) -> Design:
    check(settings)
    if settings.tunes:
        raise InputError(
            'design() does not tune; pass the features in a tuned model\'s info["tuned"]'
        )
    with running(settings) as runner:
        source, _ = split(runner, runner.open(data, where.parse(settings.where)), settings)
        prepared, balance = balanced(prepare(runner, source, settings), settings)
        sizes = runner.reduce(prepared.chunks, _size, "sizes")
        array = partial(as_array, prepared.chunks, runner.hand_over(), sizes)
    kept = np.flatnonzero(~references(prepared, settings))[1:]
    matrix = partial(_matrix, prepared.columns.width, kept)
    floats = np.zeros(0)
    return Design(
        array(matrix, scipy.sparse.csr_matrix((0, len(kept))), "X"),
        array(_target, floats, "y"),
        prepared.columns.table()["name"].take(kept).to_pylist(),
        prepared.target.classes,
        array(_weight, floats, "weight")
        if settings.weight or settings.trials or settings.sample_negatives or balance
        else None,
        array(_offset, floats, "offset") if settings.offset else None,
    )


def _size(rows: Rows) -> list[int]:
    return [rows.block.rows]


def _matrix(width: int, kept: Ints, rows: Rows) -> scipy.sparse.csr_matrix:
    """Numbers are not centred here, so missing ones get the mean itself."""
    parts = tuple(
        Dense(np.where(np.isnan(part.values), rows.centres[span, None], part.values))
        if isinstance(part, Dense)
        else part
        for part, span in rows.block.spans()
    )
    plain = replace(rows, block=replace(rows.block, parts=parts), centres=0 * rows.centres)
    matrix = scipy.sparse.csr_matrix(plain.to_csr(width)[:, kept])
    matrix.sort_indices()
    return scipy.sparse.csr_matrix(
        (matrix.data, matrix.indices, matrix.indptr), matrix.shape
    )  # narrowest indices


def _target(rows: Rows) -> Floats:
    return rows.response.y.astype(float)


def _weight(rows: Rows) -> Floats | None:
    return rows.response.mass()


def _offset(rows: Rows) -> Floats | None:
    return rows.response.offset
