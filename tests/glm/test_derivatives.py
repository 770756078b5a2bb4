"""Gradients and Hessians against finite differences, for every family and link."""

from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse

from dlr.blocks.block import Block
from dlr.blocks.parts import Dense, one_hot
from dlr.blocks.rows import Response, Rows
from dlr.glm.families import FAMILIES
from dlr.glm.layout import Layout, Penalty
from dlr.glm.objective import Objective

ROWS, WIDTH, CLASSES, STEP = 60, 6, 3, 1e-6
EVERY = [kind(link, CLASSES) for kind in FAMILIES.values() for link in kind.links]
ONE_MARGIN = [family for family in EVERY if family.margins == 1]


def name(family):
    return f"{family.name}-{family.link_name}"


def differences(function, at):
    moves = STEP * np.eye(len(at))
    return np.array([(function(at + move) - function(at - move)) / (2 * STEP) for move in moves])


def problem(family):
    """Numbers and levels, with weights, offsets, scales and a penalty; and a valid point."""
    rng = np.random.default_rng(0)
    y = rng.uniform(0.1, 0.9, ROWS) if family.margins == 1 else rng.integers(CLASSES, size=ROWS)
    response = Response(y, rng.uniform(0.5, 2, ROWS), rng.uniform(-0.02, 0.02, ROWS))
    parts = Dense(rng.uniform(-1, 1, (2, ROWS))), one_hot([rng.integers(3, size=ROWS)], [3])
    rows = Rows(Block(ROWS, parts), response, np.arange(WIDTH, dtype=np.int32), np.zeros(WIDTH), 0)
    layout = Layout(
        spans=(slice(1, 3), slice(3, 6)),
        one_hot=(False, True),
        counts=np.full(WIDTH, ROWS),
        scale=np.array([1, 2, 0.5, 1, 1, 1]),
        free=np.ones((family.margins, WIDTH), bool),
        ties=scipy.sparse.csc_array((WIDTH, 0)),
    )
    coef = rng.uniform(-0.05, 0.05, layout.free.shape)
    coef[:, 0] += family.link.margin(np.array(0.45))
    penalty = Penalty(np.arange(WIDTH, dtype=float))
    return Objective(lambda function: function(rows), family, layout, penalty, ROWS), coef.ravel()


@pytest.mark.parametrize("family", EVERY, ids=name)
def test_the_gradient_is_the_slope_of_the_objective(family):
    objective, coef = problem(family)
    expected = differences(lambda x: objective.at(x).value, coef)
    np.testing.assert_allclose(objective.at(coef).gradient, expected, rtol=1e-6, atol=1e-7)


@pytest.mark.parametrize("family", EVERY, ids=name)
def test_the_hessian_is_the_slope_of_the_gradient(family):
    objective, coef = problem(family)
    objective = replace(objective, penalty=Penalty(np.zeros(WIDTH)))
    expected = differences(lambda x: objective.at(x).gradient, coef)
    found = scipy.linalg.block_diag(*objective.grams(coef, "observed", objective.groups))
    np.testing.assert_allclose(found, expected, rtol=1e-6, atol=1e-7)


@pytest.mark.parametrize("family", ONE_MARGIN, ids=name)
def test_expected_curvature_is_the_slope_of_the_gradient_where_y_is_its_mean(family):
    margin = family.link.margin(np.linspace(0.05, 0.95, 7))[None]
    y = family.mean(margin)
    above, below = (family.loss(margin + move, y)[1] for move in (STEP, -STEP))
    found = family.curvature(margin, y[::-1], ((0, 0),), observed=False)
    np.testing.assert_allclose(found, (above - below) / (2 * STEP), rtol=1e-6)
