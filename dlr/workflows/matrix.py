"""Fitting a matrix as it is: no bins, no standardising, and no correction of the intercept."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from dlr.arrays import Floats
from dlr.data.fragments import Reading, most_block_rows
from dlr.engine.chunks import Blocks, Chunks
from dlr.engine.matrices import fragments_of, is_lazy
from dlr.engine.memory import Needs
from dlr.engine.runner import running
from dlr.errors import InputError
from dlr.features.encoder import Emphasis
from dlr.features.matrix import Matrix, MatrixEncoder
from dlr.features.summary import Moments
from dlr.features.target import Target
from dlr.glm.sums import count_sums
from dlr.model.fitted import Fitted
from dlr.settings import Settings
from dlr.workflows.fit import fit
from dlr.workflows.prepare import Prepared, from_blocks

_SPARSE_ROW_BYTES = 512  # a guess: the chunks of a Dask array can't be seen in advance


def fit_matrix(
    x: Any,
    vectors: tuple[Any, Any, Any],
    settings: Settings,
    intercept: bool,
    classes: Any = None,
    class_weights: Callable[[Floats], Floats] | None = None,
) -> Fitted:
    """`vectors` are y, weights and offsets. `class_weights` gets the mass of each class."""
    is_sparse = hasattr(x._meta if is_lazy(x) else x, "tocsr")
    row_bytes = _SPARSE_ROW_BYTES if is_sparse else x.dtype.itemsize * x.shape[1]
    fragments = fragments_of(x, vectors)
    reading = Reading({}, row_bytes=row_bytes, most_rows=most_block_rows(fragments))
    loader = Blocks(MatrixEncoder(reading, settings.family, classes))
    blocks = Chunks.of_blocks(loader, fragments, reading)
    names = () if classes is None else tuple(map(str, classes))
    target = Target("y", settings.family, names, offset=None if vectors[2] is None else "offset")
    rows = max(max(fragment.sizes(reading)) for fragment in fragments)
    needs = Needs(task=3 * rows * reading.row_bytes)
    with running(settings) as runner:
        terms = (Matrix(width=x.shape[1]),)
        prepared = from_blocks(runner, blocks, terms, target, settings, Emphasis(), rows, needs)
        if not prepared.summary.rows:
            raise InputError("every sample_weight is zero; at least one must be non-zero")
        if is_sparse:
            (prepared.counts,) = prepared.over_blocks(partial(count_sums, x.shape[1] + 1)).arrays
        if class_weights is not None:
            factors = class_weights(prepared.summary.classes)
            prepared = prepared.emphasised(Emphasis(tuple(factors)))
            prepared.summary = _reweighted(prepared, factors)
        return fit(prepared if intercept else _uncentred(prepared), settings)


def _reweighted(prepared: Prepared, factors: Floats) -> Any:
    mass = prepared.summary.classes * factors
    target = replace(prepared.summary.target, mean=mass[-1:] / mass.sum())
    return replace(prepared.summary, classes=mass, target=target)


def _uncentred(prepared: Prepared) -> Prepared:
    """With no intercept, nothing could take up the means."""
    numbers = {
        term: Moments(m.weight, np.zeros_like(m.mean), m.squares + m.weight * m.mean**2)
        for term, m in prepared.summary.numbers.items()
    }
    columns = replace(prepared.columns, centres={term: m.mean for term, m in numbers.items()})
    loader = replace(prepared.loader, columns=columns, token=prepared.loader.token + "0")
    chunks, summary = (
        replace(prepared.chunks, loader=loader),
        replace(prepared.summary, numbers=numbers),
    )
    return replace(prepared, chunks=chunks, summary=summary, has_intercept=False)
