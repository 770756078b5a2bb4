"""Sums for each level of each term, which show where a model fits and where it does not."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from dlr.arrays import Floats, or_ones
from dlr.blocks.parts import Dense
from dlr.model.fitted import Fitted
from dlr.model.scoring import Scored

STEPS = 25  # across a plain number's range; one more holds its missing values
LEVEL_BYTES = 4 * 8 * 4  # its four sums, in the few results that a task holds at once
_REACH = 3  # standard deviations either side of the mean; the end steps take the rest


@dataclass(frozen=True)
class Levels:
    """Each has four rows: the weight, and that times the target, prediction and curvature."""

    rows: int
    slots: Floats
    steps: dict[int, Floats]  # by term

    def __add__(self, other: Levels) -> Levels:
        steps: dict[int, Floats] = {
            term: sums + other.steps[term] for term, sums in self.steps.items()
        }
        return Levels(self.rows + other.rows, self.slots + other.slots, steps)


def step_values(model: Fitted, term: int) -> Floats:
    """The middle of each step."""
    mean, slope = model.columns.centres[term][0], model.effects[:, model.columns.starts[term]]
    size = float(np.sqrt((slope**2).mean()))
    deviation = (model.facts.terms[term].importance / size if size else 0) or abs(mean) or 1
    return mean + deviation * np.linspace(-_REACH, _REACH, STEPS)


def levels_of(scored: Scored) -> Levels:
    model, rows = scored.model, scored.rows
    values = np.array([or_ones(rows.response.mass(), rows.block.rows)] * 4)
    if len(model.coef) == 1:
        with np.errstate(all="ignore"):
            curvature = model.family.curvature(
                scored.margins, rows.response.y, ((0, 0),), observed=False
            )
        values[1:] *= [rows.response.y, scored.means, curvature[0]]
    slots = rows.spread(rows.block.column_sums(rows.centres, values), model.columns.slots)
    terms = {run.start: term for term, _, run in scored.encoded.runs()}
    steps = {}
    for part, span in rows.block.spans():
        for column, x in enumerate(part.values if isinstance(part, Dense) else (), span.start):
            middles = step_values(model, terms[column])
            places = np.clip(np.rint((x - middles[0]) / (middles[1] - middles[0])), 0, STEPS - 1)
            places = np.nan_to_num(places, nan=STEPS).astype(np.intp)
            steps[terms[column]] = np.array(
                [np.bincount(places, each, STEPS + 1) for each in values], float
            )
    return Levels(rows.block.rows, slots, steps)
