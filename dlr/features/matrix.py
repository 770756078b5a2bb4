"""A matrix that is ready as it is, for the estimators: one term with all its columns."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import scipy

from dlr.blocks.block import Block
from dlr.blocks.parts import Dense, Part, Sparse, one_hot
from dlr.blocks.rows import Response
from dlr.data.fragments import Fragment, Reading
from dlr.errors import InputError
from dlr.features.encoder import Encoded
from dlr.features.target import RANGES
from dlr.features.term import Term
from dlr.features.vocabulary import Numbered, Vocabulary

_TRANSPOSED_ROWS = 1024  # at a time, so that both sides stay in cache


@dataclass(frozen=True, kw_only=True)
class Matrix(Term):
    function = "matrix"
    one_hot = False
    pools = False

    width: int

    @property
    def usual_name(self) -> str:
        return "column"

    def vocabulary(self, seen: pa.Array) -> Vocabulary:
        return Numbered(self.width)


def rows_of(matrix: Any, rows: slice) -> Any:
    """SciPy's own slicing of CSR tests each value's column, and takes ten times as long."""
    if not scipy.sparse.issparse(matrix) or matrix.format != "csr":
        return matrix[rows]
    pointers = matrix.indptr[rows.start : rows.stop + 1]
    own = slice(pointers[0], pointers[-1])
    arrays = matrix.data[own], matrix.indices[own], pointers - pointers[0]
    return scipy.sparse.csr_array(arrays, (len(pointers) - 1, matrix.shape[1]))


def as_matrix(chunk: Any) -> Any:
    """A NumPy array or SciPy CSR array of floats, from any dense or sparse chunk."""
    if hasattr(chunk, "tocsr"):
        matrix = scipy.sparse.csr_array(chunk.tocsr(), dtype=float)
        values = matrix.data
    else:
        matrix = values = np.asarray(chunk)
        if matrix.dtype not in (np.float32, np.float64):
            matrix = values = matrix.astype(float)
    if not np.isfinite(values).all():
        raise InputError("X contains NaN or infinity; dlr.train takes missing values")
    return matrix


@dataclass(frozen=True)
class MatrixEncoder:
    """For fragments whose one piece holds X, y, and the weights and offsets or None."""

    reading: Reading
    family: str
    classes: Any  # sorted, or None

    def __call__(self, fragment: Fragment) -> Iterator[Encoded]:
        x, *vectors = fragment.pieces[0].data  # type: ignore[attr-defined]
        low = 0
        x = x.tocsr() if hasattr(x, "tocsr") else x
        for size in fragment.sizes(self.reading):
            rows = slice(low, low + size)
            matrix = as_matrix(rows_of(x, rows))
            response = self._response(
                *(None if v is None else np.asarray(v)[rows] for v in vectors)
            )
            if response.weight is not None and not response.weight.all():
                kept = np.flatnonzero(response.weight)
                matrix, response = matrix[kept], response.take(kept)
            part, keys = _part(matrix)
            yield Encoded(
                Block(len(response.y), (part,)), ((0, keys),), response, fragment.first + low
            )
            low += size

    def _response(self, y: Any, weight: Any, offset: Any) -> Response:
        if self.classes is not None:
            y = np.searchsorted(self.classes, y).astype(np.int32)
        else:
            y = y.astype(float)
            low, rule = RANGES.get(self.family, (-np.inf, "finite"))
            low, high, rule = (
                (0, 1, "from 0 to 1") if self.family == "binomial" else (low, np.inf, rule)
            )
            if len(bad := y[~(np.isfinite(y) & (y >= low) & (y <= high))]):
                raise InputError(f"y has {bad[0]}, but a {self.family} target must be {rule}")
        weight, offset = (None if v is None else v.astype(float) for v in (weight, offset))
        if weight is not None and not (np.isfinite(weight) & (weight >= 0)).all():
            raise InputError("sample_weight must be finite, and at least 0")
        if offset is not None and not np.isfinite(offset).all():
            raise InputError("offset must be finite")
        return Response(y, weight, offset)


def _part(matrix: Any) -> tuple[Part, pa.Array]:
    """The matrix as a part of a block, and the matrix's column for each of the part's."""
    rows, width = matrix.shape
    if isinstance(matrix, np.ndarray):
        values = np.empty((width, rows), matrix.dtype)
        for low in range(0, rows, _TRANSPOSED_ROWS):
            values[:, low : low + _TRANSPOSED_ROWS] = matrix[low : low + _TRANSPOSED_ROWS].T
        return Dense(values), pa.arange(0, width)
    sizes = np.diff(matrix.indptr)
    if (
        matrix.nnz
        and sizes.min() == sizes.max()
        and (matrix.data == 1).all()
        and matrix.has_canonical_format
    ):
        codes = np.ascontiguousarray(matrix.indices.reshape(rows, -1).T)  # as one-hot encoders make
        lows, highs = codes.min(axis=1), codes.max(axis=1) + 1
        if (highs - lows).sum() <= 2 * width:
            keys = np.concatenate([np.arange(*ends) for ends in zip(lows, highs, strict=True)])
            return one_hot(list(codes - lows[:, None]), (highs - lows).tolist()), pa.array(
                keys, pa.int64()
            )
    matrix = matrix.copy()
    matrix.sum_duplicates()
    return Sparse(matrix), pa.arange(0, width)
