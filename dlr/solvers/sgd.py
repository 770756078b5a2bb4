"""Synchronous mini-batch SGD, preconditioned so that it needs no tuning.

A batch is a stride through all the rows, so the order of the files does not matter. The result
is the mean of the last pass's iterates. The mean of its gradients estimates the gradient there, and
so the gap, at no cost.
"""

from __future__ import annotations

import math
import time
from dataclasses import replace

import numpy as np

from dlr import progress
from dlr.arrays import Floats
from dlr.glm.objective import Objective, Point
from dlr.glm.sketch import Sketch, split_columns
from dlr.glm.sums import Sample
from dlr.solvers.stopping import Fit, Outcome, Stopping

_BATCHES = 16  # a pass; few, because on a cluster each one waits for all workers
_LEAST_BATCH = 20_000  # rows; a smaller one takes no less time, and is noisier
_NEWTON_STEPS = 4  # that the first pass's steps add up to
_LONGEST = 1.0  # step of one coefficient, in units; a rare level's gradient comes in lumps
_NOISE = 0.01  # a pass that ends this much higher than the last took steps that were too long
_LONG_WAIT = 60  # seconds a pass


def sgd(
    objective: Objective,
    start: Floats,
    stop: Stopping,
    seed: int = 0,
    batch_size: int | None = None,
    learning_rate: float | None = None,
) -> Fit:
    batches = min(_BATCHES, max(1, objective.rows // _LEAST_BATCH))
    if batch_size:
        batches = -(-objective.rows // batch_size)
    rate = learning_rate or min(1.0, _NEWTON_STEPS / batches)
    split = split_columns(objective.layout)
    best = replace(_first_estimate(objective, objective.settled(start), seed), value=math.inf)
    sketch, step, epoch = Sketch(objective, best, split, seed), np.zeros_like(start), 0
    coef = best.coef
    while not stop.is_spent(objective):
        epoch += 1
        length = rate / (epoch if batches > 1 else 1)
        mean, last = _one_pass(objective, sketch, coef, batches, length, stop, seed + epoch)
        if not mean.value < best.value * (1 + (_NOISE if batches > 1 else 1e-12)):
            rate, coef = rate / 2, best.coef
            continue
        best, coef = mean, last
        sketch = Sketch(objective, mean, split, seed + epoch)
        step = -sketch.solve(mean.gradient)
        if outcome := stop.verdict(objective, mean, step, -float(mean.gradient @ step) / 2):
            return Fit(best.coef, outcome, step)
    return Fit(best.coef, Outcome.OUT_OF_PASSES, step)


def _first_estimate(objective: Objective, coef: Floats, seed: int) -> Point:
    """The first sketch needs a diagonal. Counts give it well enough, while margins are flat."""
    passes, layout = objective.passes, objective.layout
    every = max(1, objective.rows // _LEAST_BATCH)
    point = objective.at(coef, diagonal=True, sample=Sample(every, 0, seed))
    objective.passes = passes
    assert point.diagonal is not None
    seen = objective.shaped(point.diagonal)
    expected = seen[:, :1] * layout.counts / layout.counts[0]
    return replace(point, diagonal=np.where(layout.counts < 30 * every, expected, seen).ravel())


def _one_pass(
    objective: Objective,
    sketch: Sketch,
    coef: Floats,
    batches: int,
    length: float,
    stop: Stopping,
    seed: int,
) -> tuple[Point, Floats]:
    """The mean of everything over the pass, and the last iterate."""
    totals, value, began = np.zeros((3, len(coef))), 0.0, time.monotonic()
    for done, turn in enumerate(np.random.default_rng(seed).permutation(batches), 1):
        point = objective.at(coef, diagonal=True, sample=Sample(batches, int(turn), seed))
        value += point.value
        if not math.isfinite(value):
            break
        for total, each in zip(totals, (coef, point.gradient, point.diagonal), strict=True):
            total += np.asarray(each)
        step = length * sketch.solve(point.gradient)
        coef = coef - np.clip(step, -_LONGEST * stop.unit, _LONGEST * stop.unit)
        if done == 100 and not stop.history:
            _warn_if_slow((time.monotonic() - began) / done * batches, batches)
    totals /= batches
    return Point(totals[0], value / batches, totals[1], totals[2]), coef


def _warn_if_slow(seconds: float, batches: int) -> None:
    if seconds > _LONG_WAIT:
        wait = f"{seconds / 3600:.1f} hours" if seconds > 7200 else f"{seconds / 60:.0f} minutes"
        progress.current().note(
            f"a pass of {batches:,} batches will take about {wait}; a larger --batch-size is faster"
        )
