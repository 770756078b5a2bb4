"""The dense subproblem of the proximal solver: a quadratic with kinks at zero.

Minimises ½uᵀAu − bᵀu + Σ (up·max(u, 0) + down·max(−u, 0)). A lasso has up = down; an infinite
`down` keeps a variable from going below zero.
"""

from __future__ import annotations

import numpy as np
import scipy

from dlr.arrays import Floats, Ints
from dlr.compiled import kernel
from dlr.glm.cholesky import Cholesky

_FACES = 10  # sets of zeros to try; the next outer step goes on from there
_ROUNDS = 60  # of the search for a pool's pull
_SWEEPS = 6  # between Newton steps; they find the zeros, and Newton finds the values
_DAMPING = 1e-11  # of the diagonal: tied columns would make the Newton step infinite


def solve(
    matrix: Floats,
    pull: Floats,
    start: Floats,
    up: Floats,
    down: Floats,
    ties: scipy.sparse.csc_array,
) -> Floats:
    """`pull` is the gradient at `start`. `ties` are directions of almost no curvature."""
    u, gradient = start.copy(), pull.copy()
    bent = np.ascontiguousarray(ties.T @ matrix)
    signs, factor, kinks = None, None, np.empty(len(u))
    for _ in range(_FACES):
        before = u.copy()
        for _ in range(_SWEEPS):
            _sweep(matrix, up, down, u, gradient)
            _slide(ties.indptr, ties.indices, ties.data, bent, up, down, u, gradient, kinks)
        pattern = np.where(up + down > 0, np.sign(u), 2)
        free = np.flatnonzero(pattern)
        if factor is None or (pattern != signs).any():
            face = matrix.take(free, axis=0).take(free, axis=1)
            face[np.diag_indices(len(free))] *= 1 + _DAMPING
            signs, factor = pattern, Cholesky(face)
        elif np.abs(u - before).max() <= 1e-4 * np.abs(u - start).max():
            break
        slope = gradient[free] + np.where(u[free] > 0, up[free], -down[free])
        step = np.zeros_like(u)
        step[free] = -factor.solve(slope)
        _newton_step(matrix, step, free, up, down, u, gradient)
    return u


def _newton_step(
    matrix: Floats, step: Floats, free: Ints, up: Floats, down: Floats, u: Floats, gradient: Floats
) -> None:
    """Stopping at zero what would cross it drops many variables at once. It may not descend."""
    cut = np.where((up + down > 0) & (np.sign(u) * (u + step) < 0), -u, step)
    for direction in (step,) if (cut == step).all() else (cut, step):
        change = matrix @ direction
        if _move(free, direction[free], change, 1.0, up, down, u, gradient, np.empty(len(u))) > 0.5:
            return


@kernel
def _sweep(matrix: Floats, up: Floats, down: Floats, u: Floats, gradient: Floats) -> None:
    """Coordinate descent, once over all the variables."""
    for j in range(len(u)):
        if matrix[j, j] > 0:
            force = matrix[j, j] * u[j] - gradient[j]
            best = (max(force - up[j], 0.0) + min(force + down[j], 0.0)) / matrix[j, j]
            if best != u[j]:
                change = best - u[j]
                for i in range(len(u)):
                    gradient[i] += change * matrix[j, i]
                u[j] = best


@kernel
def _slide(
    pointers: Ints,
    places: Ints,
    entries: Floats,
    bent: Floats,
    up: Floats,
    down: Floats,
    u: Floats,
    gradient: Floats,
    kinks: Floats,
) -> None:
    """Coordinate descent would crawl along a tie, so each is searched as a whole."""
    for t in range(len(bent)):
        own = slice(pointers[t], pointers[t + 1])
        for sign in (1.0, -1.0):
            if _move(places[own], entries[own], bent[t], sign, up, down, u, gradient, kinks):
                break


@kernel
def _move(
    own: Ints,
    direction: Floats,
    change: Floats,
    sign: float,
    up: Floats,
    down: Floats,
    u: Floats,
    gradient: Floats,
    kinks: Floats,
) -> float:
    """Go to the exact minimum along `sign` times a direction.

    `change` is the direction's product with the matrix, and `kinks` is room to work in.
    """
    slope, bend, size, length = 0.0, 0.0, 0.0, 0.0
    for i, j in enumerate(own):
        d, kinks[i] = sign * direction[i], np.inf
        if d != 0:
            kink = up[j] if u[j] > 0 or (u[j] == 0 and d > 0) else -down[j]
            slope += d * (gradient[j] + kink)
            size += abs(d * kink)
            bend += direction[i] * change[j]
            if u[j] * d < 0 and up[j] + down[j] > 0:
                kinks[i] = -u[j] / d
    while slope + max(bend, 0.0) * length < -1e-10 * size:  # not for a gain that is only rounding
        i = 0
        for other in range(len(own)):
            i = other if kinks[other] < kinks[i] else i
        if bend > 0 and -slope / bend < kinks[i]:
            length = -slope / bend
            break
        if kinks[i] == np.inf:
            break
        length, kinks[i] = kinks[i], np.inf
        slope += abs(direction[i]) * (up[own[i]] + down[own[i]])
    if length > 0:
        for i, j in enumerate(own):
            at_kink = direction[i] != 0 and -u[j] / (sign * direction[i]) == length
            u[j] = 0.0 if at_kink else u[j] + sign * length * direction[i]
        for j in range(len(u)):
            gradient[j] += sign * length * change[j]
    return length


@kernel
def pull_pool(
    old: Floats,
    unshrunk: Floats,
    thresholds: Floats,
    shares: Floats,
    weights: Floats,
    new: Floats,
    wanted: float,
    state: Floats,
) -> None:
    """Set a pool's light columns by the pull that moves their weighted mean by `wanted`.

    `state` has a first pull, and gets the last, the movement for each unit more, and that reached.
    """
    pull, low, high, widening = state[0], -np.inf, np.inf, 1.0
    for _ in range(_ROUNDS):
        moved, reach, full_reach, size = 0.0, 0.0, 0.0, 0.0
        for j in range(len(old)):
            value = unshrunk[j] + pull * shares[j]
            new[j] = value - min(max(value, -thresholds[j]), thresholds[j])
            moved += weights[j] * (new[j] - old[j])
            size += weights[j] * abs(new[j] - old[j])
            reach += weights[j] * shares[j] * (new[j] != 0)
            full_reach += weights[j] * shares[j]
        if abs(moved - wanted) <= 1e-6 * size + 1e-15 or full_reach == 0:
            break
        low, high = (pull, high) if moved < wanted else (low, pull)
        widening *= 4  # while no column is free, the movement is flat
        pull += (wanted - moved) / max(reach, full_reach / widening)
        if not low < pull < high:
            pull = (low + high) / 2
    state[0], state[1], state[2] = pull, reach, moved
