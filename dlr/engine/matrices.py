"""Arrays of any kind as fragments. Dask arrays stay lazy, and are never gathered."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from dlr.data.fragments import FRAGMENT_ROWS, Fragment, numbered
from dlr.data.frames import Held
from dlr.errors import InputError
from dlr.features.matrix import rows_of


def is_lazy(data: Any) -> bool:
    return hasattr(data, "__dask_graph__")


def lazy_array(data: Any) -> Any:
    """A Dask frame or array as an array with known chunks, each of whole rows."""
    array = data.to_dask_array(lengths=True) if hasattr(data, "to_dask_array") else data
    if np.isnan(array.shape).any():
        array = array.copy().compute_chunk_sizes()
    return array.rechunk({1: -1}) if array.ndim == 2 else array


def distinct(y: Any) -> Any:
    from dask.base import compute
    from dask.delayed import delayed

    parts = compute(*(delayed(np.unique)(part) for part in y.to_delayed().ravel()))
    return np.unique(np.concatenate(parts))


def fragments_of(x: Any, vectors: Sequence[Any]) -> list[Fragment]:
    """Each holds some rows of the matrix, and of each vector that is not None."""
    rows = x.shape[0]
    for vector in vectors:
        if vector is not None and vector.shape != (rows,):
            raise InputError(
                f"X has {rows:,} rows, but a vector beside it has shape {vector.shape}"
            )
    if is_lazy(x):
        import dask.array as da
        from dask.delayed import delayed

        sizes = x.chunks[0]
        aligned = [None if v is None else da.asarray(v).rechunk((sizes,)) for v in vectors]
        columns = [
            [None] * len(sizes) if a is None else a.to_delayed().ravel() for a in (x, *aligned)
        ]
        parts = [delayed(_together)(*each) for each in zip(*columns, strict=True)]
    else:
        count = -(-rows // FRAGMENT_ROWS)
        spans = [slice(rows * i // count, rows * (i + 1) // count) for i in range(count)]
        sizes = [span.stop - span.start for span in spans]
        parts = [
            tuple(None if a is None else rows_of(a, span) for a in (x, *vectors)) for span in spans
        ]
    return numbered(
        Fragment((Held(part, size, 0),), size) for part, size in zip(parts, sizes, strict=True)
    )


def _together(*arrays: Any) -> tuple[Any, ...]:
    return arrays
