"""Choosing the threshold that meets a goal."""

from __future__ import annotations

import numpy as np

from dlr.errors import InputError
from dlr.glm.family import Family
from dlr.glm.ranking import Ranking


class UnmetGoal(InputError):
    """These rows allow no threshold that meets it."""


def threshold_for(goal: str, ranking: Ranking, family: Family) -> float:
    """`goal` is f1, precision=X, recall=X or cost=A:B, as the settings have checked."""
    if not ranking.is_two_sided:
        raise UnmetGoal(f"--threshold {goal} needs both classes among the held-out rows")
    name, _, value = goal.partition("=")
    called, caught = ranking.running[:2]  # for each number of cells called positive, from 0
    if name == "f1":
        cells = int(np.argmax(caught / (called + caught[-1])))
    elif name == "cost":
        false_positive, false_negative = map(float, value.split(":"))
        cells = int(np.argmin(false_positive * (called - caught) - false_negative * caught))
    elif name == "recall":
        cells = int(np.argmax(caught / caught[-1] >= float(value)))
    else:
        precision = caught[1:] / called[1:]
        if precision.max() < float(value):
            raise UnmetGoal(
                f"no threshold gives precision {value} on the held-out rows; the best is "
                f"{precision.max():.3f}"
            )
        met = np.flatnonzero(precision >= float(value)) + 1
        cells = int(met[np.argmax(caught[met])])
    if cells in (0, len(ranking.keys)):
        return float(not cells)
    # Midway to the next cell, so that rounding can't move a row across.
    between = (ranking.floors[cells - 1] + ranking.ceilings[cells]) / 2
    return float(family.mean(np.array([[between]]))[0])
