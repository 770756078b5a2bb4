"""A dearer stand-in for the Hessian, for when the sketch proves too rough.

That happens when light levels nest in heavy ones, as flights do in carriers: a parent can then
trade against its children almost for free, which the sketch can't see. This one has the exact
coupling of every column with the heavy ones, and solves each light term together with those.
"""

from __future__ import annotations

from functools import partial

import numpy as np

from dlr.arrays import Floats
from dlr.blocks.gram import MAX_WIDTH
from dlr.blocks.rows import Rows
from dlr.glm import sums
from dlr.glm.cholesky import Cholesky
from dlr.glm.objective import Objective, Point
from dlr.glm.sketch import Split

_MOST_VALUES = 50_000_000  # in its matrices


def values_in(objective: Objective, split: Split) -> int:
    heavy = len(split.heavy)
    return objective.family.margins * heavy * (objective.layout.width + heavy * len(split.pools))


def is_affordable(objective: Objective, split: Split) -> bool:
    narrow = objective.layout.width < MAX_WIDTH and values_in(objective, split) <= _MOST_VALUES
    return narrow and bool(split.pools)


class Coupling:
    def __init__(self, objective: Objective, point: Point, split: Split) -> None:
        assert point.diagonal is not None
        self.objective, self.heavy, layout = objective, split.heavy, objective.layout
        objective.make_room(8 * values_in(objective, split))
        self.light = np.delete(np.arange(layout.width), self.heavy)
        diagonal = (objective.shaped(point.diagonal) + objective.penalty.diagonal)[:, self.light]
        usable = layout.free[:, self.light] & (diagonal > 0)
        self.inverse = np.divide(1, diagonal, out=np.zeros_like(diagonal), where=usable)
        self.terms = [slice(*np.searchsorted(self.light, [s.start, s.stop])) for s in split.pools]
        grams, self.factors = self._grams(point.coef), []
        self.couplings = grams[:, len(self.heavy) :]
        for k, (gram, inverse) in enumerate(zip(grams, self.inverse, strict=True)):
            dense, coupling = gram[: len(self.heavy)].copy(), self.couplings[k]
            objective.complete(dense, (k,), self.heavy)
            coupling *= layout.free[k, self.heavy]
            rests = [dense - (coupling[t].T * inverse[t]) @ coupling[t] for t in self.terms]
            self.factors.append([Cholesky(matrix) for matrix in (dense, *rests)])

    def _grams(self, coef: Floats) -> Floats:
        """(K, columns, heavy columns), with the heavy ones first."""
        objective, heavy = self.objective, len(self.heavy)
        order = np.concatenate([self.heavy, self.light])
        regroup = partial(Rows.regrouped, groups=np.append(np.argsort(order), len(order)))
        own = tuple((k, k) for k in range(objective.family.margins))
        weights = partial(
            sums.gram_weights, objective.family, objective.unscaled(coef), own, "descent"
        )
        grams = np.zeros((len(own), len(order), heavy))
        for out in (grams, grams.transpose(0, 2, 1)):  # each pair is in one triangle or the other
            for panel, halves in objective.panels(weights, out.shape, regroup):
                out[:, panel] += halves
        grams /= objective.layout.scale[order, None]
        grams /= objective.layout.scale[self.heavy]
        return grams

    def solve(self, vector: Floats) -> Floats:
        vector = self.objective.shaped(vector)
        solution = np.empty_like(vector)
        for k, (alone, *factors) in enumerate(self.factors):
            heavy, light = vector[k, self.heavy], vector[k, self.light] * self.inverse[k]
            total = (1 - len(factors)) * alone.solve(heavy)  # each solve below includes it once
            for term, factor in zip(self.terms, factors, strict=True):
                together = factor.solve(heavy - light[term] @ self.couplings[k, term])
                light[term] -= self.inverse[k, term] * (self.couplings[k, term] @ together)
                total += together
            solution[k, self.heavy], solution[k, self.light] = total, light
        return self.objective.settled(solution.ravel())
