"""Which of a term's levels are neighbours, and so are drawn together by smoothing."""

from __future__ import annotations

from typing import Any

import numpy as np
import pyarrow as pa
import scipy

from dlr.arrays import Ints
from dlr.features.bins import Bin
from dlr.features.crosses import Cross
from dlr.features.term import Term
from dlr.features.vocabulary import Labels, Vocabulary


def axes_of(term: Term) -> list[Bin]:
    """The bins along which the term can be smoothed."""
    parts = term.parts if isinstance(term, Cross) else (term,)
    return [part for part in parts if isinstance(part, Bin)]


def strengths_of(term: Term, usual: float) -> list[float]:
    """For each axis: the bin's own strength, or else the cross's, or else the run's."""
    chains = ((axis.smooth, getattr(term, "smooth", None), usual) for axis in axes_of(term))
    return [next(value for value in chain if value is not None) for chain in chains]


def differences(term: Term, vocabulary: Vocabulary) -> list[Any]:
    """For each axis, the sparse matrix S such that βᵀSβ is the sum of squared differences.

    Missing and special bins are no one's neighbours along their own axis.
    """
    if not axes_of(term):
        return []
    parts = term.parts or (term,)
    labels = term.split(vocabulary.labels) if isinstance(term, Cross) else [vocabulary.labels]
    places = np.array([_places(part, own) for part, own in zip(parts, labels, strict=True)])
    return [
        _along(places, axis, part.intervals)
        for axis, part in enumerate(parts)
        if isinstance(part, Bin)
    ]


def _places(part: Term, labels: pa.Array) -> Ints:
    """-1 for the pooled cell."""
    if isinstance(part, Bin):
        return Labels(pa.array(part.names)).find(labels.fill_null(""))
    return labels.dictionary_encode().indices.fill_null(-1).to_numpy()


def _along(places: Ints, axis: int, intervals: int) -> Any:
    others = np.delete(places, axis, axis=0)
    order = np.lexsort([places[axis], *others])
    a, b = order[:-1], order[1:]
    adjacent = (places[axis, b] - places[axis, a] == 1) & (others[:, a] == others[:, b]).all(axis=0)
    adjacent &= (places[axis, a] >= 0) & (places[axis, b] < intervals)
    levels = scipy.sparse.eye_array(places.shape[1], format="csr")
    steps = levels[b[adjacent]] - levels[a[adjacent]]
    return (steps.T @ steps).tocsr()
