"""Each fitted term as a plain table, in the data's units. Exports and reports read these."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from dlr.arrays import Floats
from dlr.features.term import Term
from dlr.features.values import MISSING
from dlr.model.fitted import Fitted

UNSEEN = "(unseen)"


@dataclass(frozen=True)
class Effects:
    """What a term adds to each margin. For a plain number, that is `slope` times the value, or
    else the one level, `(missing)`."""

    term: Term
    labels: pa.Array
    values: Floats  # (K, levels)
    counts: Floats
    unseen: Floats  # (K,): of any other level
    slope: Floats | None = None


def intercepts(model: Fitted) -> Floats:
    return model.coef[:, 0]


def effects_of(model: Fitted) -> Iterator[Effects]:
    columns = model.columns
    for number, (term, vocabulary, span) in enumerate(columns):
        values, counts = model.effects[:, span], model.counts[span]
        unseen = model.effects[:, columns.unseen(number)]
        if number in columns.centres:
            missing = values[:, 0] * columns.centres[number][0] + values[:, 1:].sum(axis=1)
            rows = np.array([counts[1:].sum()])
            yield Effects(term, pa.array([MISSING]), missing[:, None], rows, unseen, values[:, 0])
        else:
            yield Effects(term, vocabulary.labels, values, counts, unseen)
