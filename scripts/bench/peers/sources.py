"""The forms that an input can take: files, or the same rows already in memory."""

from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import DTypeLike

from bench.datasets import TARGET
from bench.peers.encode import Floats, Source


class Frame(Source):
    """A pandas frame, with the types that pandas gives it by default."""

    def load(self) -> Any:
        return self._frame

    @cached_property
    def _frame(self) -> Any:
        return pq.read_table(self.folder).to_pandas()

    def _read(self, name: str) -> pa.ChunkedArray:
        column = pa.array(self._frame[name], from_pandas=False)  # NaN stays NaN, with no copy
        return column if isinstance(column, pa.ChunkedArray) else pa.chunked_array([column])


class Matrix(Source):
    """A NumPy matrix in single precision and NumPy's default order, and a vector of targets."""

    def load(self) -> tuple[Floats, Floats]:
        return self._arrays

    def numbers(self, dtype: DTypeLike) -> Floats:
        return np.asarray(self._arrays[0], dtype)

    def target(self, dtype: DTypeLike) -> Floats:
        return np.asarray(self._arrays[1], dtype)

    @cached_property
    def _arrays(self) -> tuple[Floats, Floats]:
        return np.ascontiguousarray(super().numbers(np.float32)), self._read(TARGET).to_numpy()


class Sparse(Matrix):
    """The one-hot columns as a SciPy matrix, and a vector of targets."""

    def matrix(self, dtype: DTypeLike) -> Any:
        return self._arrays[0].astype(dtype, copy=False)

    @cached_property
    def _arrays(self) -> tuple[Any, Floats]:
        return Source.matrix(self, np.float32), self._read(TARGET).to_numpy()


SOURCES: dict[str, type[Source]] = {
    "files": Source,
    "frame": Frame,
    "matrix": Matrix,
    "sparse": Sparse,
}
