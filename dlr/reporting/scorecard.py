"""A scorecard: the margin as points. More points mean lower odds of the positive class."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dlr.arrays import Floats
from dlr.errors import InputError
from dlr.features.values import quote
from dlr.model.effects import UNSEEN, effects_of, intercepts
from dlr.model.fitted import Fitted, nullable

PER_UNIT = "(per unit)"


@dataclass(frozen=True)
class Scale:
    """`base_score` at odds of `base_odds` to 1 against the positive class; `pdo` doubles them."""

    base_score: float = 600
    base_odds: float = 50
    pdo: float = 20

    @property
    def factor(self) -> float:
        """Points for each unit of the margin."""
        return -self.pdo / math.log(2)

    def base_points(self, model: Fitted) -> float:
        if (model.family.name, model.family.link_name) != ("binomial", "logit"):
            raise InputError("points need odds, so a binomial model with the logit link")
        return self.base_score + self.factor * (
            math.log(self.base_odds) + float(intercepts(model)[0])
        )


def scorecard(model: Fitted, scale: Scale) -> pa.Table:
    """Points are not rounded, so that they add up to the score exactly."""
    base = _rows("intercept", [None], np.array([scale.base_points(model)]), model.counts[:1])
    tables, nobody = [base], np.full(1, np.nan)
    for effects in effects_of(model):
        name = effects.term.name
        if effects.slope is not None:
            tables.append(
                _rows(
                    name,
                    [PER_UNIT],
                    scale.factor * effects.slope,
                    model.counts[:1] - effects.counts,
                )
            )
        # A level that is really so named is quoted, as one named (missing) is.
        labels = pc.if_else(pc.equal(effects.labels, UNSEEN), quote(UNSEEN), effects.labels)
        tables.append(_rows(name, labels, scale.factor * effects.values[0], effects.counts))
        if effects.slope is None:
            tables.append(_rows(name, [UNSEEN], scale.factor * effects.unseen, nobody))
    if model.target.offset:
        tables.append(_rows(model.target.offset, [PER_UNIT], np.array([scale.factor]), nobody))
    return pa.concat_tables(tables)


def _rows(term: str, levels: object, points: Floats, counts: Floats) -> pa.Table:
    columns = {
        "term": pa.repeat(term, len(points)),
        "level": pa.array(levels, pa.string()),
        "points": points + 0.0,
        "count": nullable(counts, len(counts)).cast(pa.int64(), safe=False),
    }
    return pa.table(columns)
