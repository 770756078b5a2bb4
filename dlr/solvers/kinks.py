"""The sketch's quadratic model of the objective, with its kinks: L1, and monotone terms."""

from __future__ import annotations

from typing import Any

import numpy as np
import scipy

from dlr.arrays import Floats
from dlr.glm.layout import Order
from dlr.glm.sketch import Sketch
from dlr.solvers import lasso

_COUPLINGS = 3  # rounds between the dense columns and the light ones that pools stand for


def increments(order: Order, coef: Floats) -> Floats:
    """Of a monotone term, which is in order when none is negative."""
    return order.sign * np.diff(coef[order.span])


def with_increments(order: Order, coef: Floats, steps: Floats) -> None:
    """Equal neighbours come out exactly equal."""
    levels = order.sign * np.concatenate([[0], np.cumsum(steps)])
    coef[order.span] = coef[order.anchor] + (levels - levels[order.anchor - order.span.start])


def _shrunk(values: Floats, by: Floats) -> Floats:
    return values - np.clip(values, -by, by)


class KinkedModel:
    """In the dense part a monotone term's variables are its anchor and its increments."""

    def __init__(self, sketch: Sketch) -> None:
        self.sketch, self.objective, split = sketch, sketch.objective, sketch.split
        layout, penalty = self.objective.layout, self.objective.penalty
        self.lasso = np.zeros(layout.width) if penalty.lasso is None else penalty.lasso
        self.thresholds = self.lasso * sketch.inverse
        self.up = np.concatenate([self.lasso[split.heavy], np.zeros(len(split.pools))])
        self.down = self.up.copy()
        change = scipy.sparse.eye_array(split.width, format="lil")  # to the variables
        for order in layout.orders:
            own = split.places[order.span].astype(int)
            steps = own[own != split.places[order.anchor]]
            change[steps] = 0
            change[steps, own[1:]], change[steps, own[:-1]] = order.sign, -order.sign
            self.down[steps] = np.inf
        self.change = change.tocsr()
        self.back = self.change
        if layout.orders:
            moves = np.append(layout.free[0, split.heavy], np.ones(len(split.pools)))
            back = scipy.sparse.linalg.inv(change.tocsc()) @ scipy.sparse.diags_array(moves)
            self.back = scipy.sparse.csr_array(back)  # a reference level stays at 0
            sketch.matrices[0] = np.ascontiguousarray(self.back.T @ sketch.matrices[0] @ self.back)
        self.ties = self._dense_ties(len(sketch.groups[0]))

    def _dense_ties(self, margins: int) -> Any:
        split, ties = self.sketch.split, self.objective.layout.ties
        heavy = ties[split.heavy]
        heavy = heavy[:, np.flatnonzero(np.diff(heavy.indptr) == np.diff(ties.indptr))]
        heavy.resize((split.width, heavy.shape[1]))
        found = [scipy.sparse.block_diag([self.change @ heavy] * margins)]
        if margins > 1:  # the same change to every class; for the intercept it is pinned
            found.append(scipy.sparse.vstack([self.change[:, 1 : len(split.heavy)]] * margins))
        stacked = scipy.sparse.csc_array(scipy.sparse.hstack(found))
        stacked.eliminate_zeros()
        return stacked

    def minimum(self, coef: Floats, gradient: Floats, hold_pools: bool = False) -> Floats:
        """Close to the model's minimum. With the pools' means held still, sure to descend."""
        coef, gradient = self.objective.shaped(coef), self.objective.shaped(gradient)
        sketch, split = self.sketch, self.sketch.split
        unshrunk = coef - gradient * sketch.inverse
        goal = _shrunk(unshrunk, self.thresholds)
        pulls, reach, moved = states = np.zeros((3, *sketch.reach.shape))

        def settle_pools(wanted: Floats) -> None:
            for k, number in np.ndindex(pulls.shape):
                own = k, split.pools[number]
                lasso.pull_pool(
                    coef[own],
                    unshrunk[own],
                    self.thresholds[own],
                    sketch.shares[own],
                    sketch.weights[own],
                    goal[own],
                    float(wanted[k, number]),
                    states[:, k, number],
                )

        settle_pools(0 * moved)
        for _ in range(_COUPLINGS if split.pools and not hold_pools else 1):
            before = reach * (not hold_pools)
            dense, wanted = self._dense_minimum(coef, gradient, pulls, before, moved)
            settle_pools(wanted)
            if np.allclose(reach, before, rtol=0.2, atol=0):
                break
        goal[:, split.heavy] = dense
        if self.objective.is_overparametrised and len(sketch.groups) > 1:
            goal -= self._best_shift(goal)
        return self.on_face(goal.ravel(), goal.ravel())

    def without_crumbs(self, goal: Floats, gradient: Floats) -> Floats:
        """Near the optimum: zero for the light columns whose own best value is zero.

        To move a pool's mean by a hair, `minimum` may lift a column off zero by as much.
        """
        shaped, inverse = self.objective.shaped(goal), self.sketch.inverse
        alone = shaped - self.objective.shaped(gradient) * inverse
        return np.where(np.abs(alone) < self.thresholds, 0, shaped).ravel()

    def _dense_minimum(
        self, coef: Floats, gradient: Floats, pulls: Floats, reach: Floats, moved: Floats
    ) -> tuple[Floats, Floats]:
        """The heavy coefficients, and how far each pool's mean should move.

        A pool's mean has `moved` under its `pulls`, and moves by `reach` for each unit more.
        """
        sketch, split, heavy = self.sketch, self.sketch.split, len(self.sketch.split.heavy)
        reach = np.maximum(reach, 1e-6 / sketch.mass)
        alone = moved - pulls * reach
        slack = np.maximum(1 / reach - sketch.mass, 0)
        start = np.hstack([coef[:, split.heavy], 0 * pulls]) @ self.change.T
        pull = np.hstack([gradient[:, split.heavy], -alone / reach]) @ self.back
        extra = np.hstack([0 * start[:, :heavy], slack - sketch.slack])
        found = np.empty_like(start)
        for group, matrix in zip(sketch.groups, sketch.matrices, strict=True):
            rows, diagonal = list(group), matrix.diagonal().copy()
            np.fill_diagonal(matrix, diagonal + extra[rows].ravel())
            up, down = np.tile(self.up, len(rows)), np.tile(self.down, len(rows))
            solution = lasso.solve(
                matrix, pull[rows].ravel(), start[rows].ravel(), up, down, self.ties
            )
            np.fill_diagonal(matrix, diagonal)
            found[rows] = solution.reshape(len(rows), -1)
        return (found @ self.back.T)[:, :heavy], found[:, heavy:]

    def _best_shift(self, coef: Floats) -> Floats:
        """What to take from all classes alike for the least penalty. It is a median."""
        classes, ridge = len(coef), self.objective.penalty.diagonal
        ratio = self.lasso / np.maximum(ridge, 1e-100)
        between = coef.mean(axis=0) + np.linspace(-1, 1, classes + 1)[:, None] * ratio
        return np.median(np.vstack([coef, between]), axis=0)

    def on_face(self, coef: Floats, goal: Floats) -> Floats:
        """The nearest coefficients that keep the goal's zeros, signs and level stretches."""
        shaped, kinked = self.objective.shaped(coef), self.lasso > 0
        shaped[kinked & (shaped * self.objective.shaped(goal) <= 0)] = 0
        for order in self.objective.layout.orders:
            steps = np.maximum(increments(order, coef), 0) * (increments(order, goal) > 0)
            with_increments(order, coef, steps)
        return coef
