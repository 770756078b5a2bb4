"""Mergeable sums for judging a model, and the figures that follow from them."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from dlr.arrays import Floats, Ints, or_ones
from dlr.blocks.rows import Response
from dlr.glm.family import Family
from dlr.glm.multiclass import Multiclass
from dlr.glm.ranking import CELLS, Ranking
from dlr.plain import for_json

_SLICES = 10
_LEAST_CELLS = 2**12


@dataclass(frozen=True)
class Scores:
    rows: int
    sums: dict[str, Any]  # numbers or arrays; all but `spread` simply add
    rankings: tuple[Ranking, ...]

    def __add__(self, other: Scores) -> Scores:
        a, b = self.sums, other.sums
        sums = {name: a[name] + b[name] for name in a}
        if "spread" in sums and a["weight"] and b["weight"]:  # squares about the common mean
            shift = a["actual"] / a["weight"] - b["actual"] / b["weight"]
            sums["spread"] += shift**2 * a["weight"] * b["weight"] / sums["weight"]
        rankings = tuple(x + y for x, y in zip(self.rankings, other.rankings, strict=True))
        return Scores(self.rows + other.rows, sums, rankings)

    def within(self, cells: int) -> Scores:
        """As `score` would have given with this many cells."""
        each = _cells_each(cells, len(self.rankings))
        return Scores(self.rows, self.sums, tuple(r.within(each) for r in self.rankings))


def _cells_each(cells: int, rankings: int) -> int:
    return max(_LEAST_CELLS, min(cells, 16 * cells // rankings))


@np.errstate(all="ignore")
def score(
    family: Family,
    margins: Floats,
    response: Response,
    chosen: Ints | None,
    cells: int = CELLS,
    mean: Floats | None = None,
) -> Scores:
    """`chosen` is the class that each row is given, for a classifier. `mean` saves work."""
    y, mass = response.y, or_ones(response.mass(), len(response.y))
    sums: dict[str, Any] = {"weight": mass.sum()}
    if isinstance(family, Multiclass) and chosen is not None:
        logs, count = family.log_mean(margins), family.classes
        actual, means = y == np.arange(count)[:, None], np.exp(logs)
        sums["log_loss"] = -logs[y, np.arange(len(y))] @ mass
        sums["squares"] = ((means - actual) ** 2).sum(axis=0) @ mass
        sums["confusion"] = np.bincount(y.astype(int) * count + chosen, mass, count**2)
        cells = _cells_each(cells, count)
        each = zip(logs, actual * mass, means * mass, strict=True)
        rankings = (Ranking.of(log, np.array([mass, a, m]), cells) for log, a, m in each)
        return Scores(len(y), sums, tuple(rankings))
    mean = family.mean(margins) if mean is None else mean
    loss, actual = family.loss(margins, y)[0] @ mass, y * mass
    sums |= {"deviance": 2 * loss, "actual": actual.sum(), "predicted": mean @ mass}
    if chosen is not None:
        saturated = 0.0  # with trials, the deviance leaves out the entropy of the observed share
        if y.dtype.kind == "f":
            saturated = -np.nansum((y * np.log(y) + (1 - y) * np.log1p(-y)) * mass)
        sums["log_loss"] = loss + saturated
        sums["squares"] = (y * (1 - 2 * mean) + mean**2) @ mass
        called = chosen.astype(float)
        negative = mass - actual
        sums["confusion"] = np.array(
            [negative @ (1 - called), negative @ called, actual @ (1 - called), actual @ called]
        )
    else:
        sums |= {"squares": (y - mean) ** 2 @ mass, "absolute": np.abs(y - mean) @ mass}
        sums["spread"] = (y - actual.sum() / (mass.sum() or 1)) ** 2 @ mass
    order = mean if chosen is None else margins[0]
    return Scores(len(y), sums, (Ranking.of(order, np.array([mass, actual, mean * mass]), cells),))


def figures(scores: Scores, classes: tuple[str, ...]) -> dict[str, Any]:
    sums, weight = scores.sums, float(scores.sums["weight"])
    result: dict[str, Any] = {"rows": scores.rows, "weight": weight}
    if "log_loss" in sums:
        result |= {"log_loss": sums["log_loss"] / weight, "brier": sums["squares"] / weight}
    if len(scores.rankings) > 1:
        return for_json(result | _of_classes(scores, classes))
    ranking = scores.rankings[0]
    result |= {"mean_actual": sums["actual"] / weight, "mean_predicted": sums["predicted"] / weight}
    result |= {"deviance": sums["deviance"], "mean_deviance": sums["deviance"] / weight}
    if "confusion" in sums:
        tn, fp, fn, tp = sums["confusion"]
        result |= ranking.areas() | {"accuracy": (tp + tn) / weight} | rates(tp, fp, fn)
        result["confusion"] = {"tn": tn, "fp": fp, "fn": fn, "tp": tp}
    else:
        result |= {"mse": sums["squares"] / weight, "rmse": math.sqrt(sums["squares"] / weight)}
        result["mae"] = sums["absolute"] / weight
        result["r2"] = 1 - sums["squares"] / sums["spread"] if sums["spread"] else None
    return for_json(result | _by_slice(ranking))


def rates(tp: float, fp: float, fn: float) -> dict[str, float | None]:
    return {
        "precision": _ratio(tp, tp + fp),
        "recall": _ratio(tp, tp + fn),
        "f1": _ratio(2 * tp, 2 * tp + fp + fn),
    }


def _of_classes(scores: Scores, classes: tuple[str, ...]) -> dict[str, Any]:
    table = scores.sums["confusion"].reshape(len(classes), -1)
    right, actual, called = table.diagonal(), table.sum(axis=1), table.sum(axis=0)
    each = {
        name: {"weight": actual[k]}
        | rates(right[k], called[k] - right[k], actual[k] - right[k])
        | scores.rankings[k].areas()
        for k, name in enumerate(classes)
    }
    return {"accuracy": right.sum() / table.sum(), "classes": each, "confusion": table.tolist()}


def _by_slice(ranking: Ranking) -> dict[str, Any]:
    weight, actual, predicted = ranking.slices(_SLICES)
    tops = zip(np.cumsum(weight) / weight.sum(), np.cumsum(actual), strict=True)
    return {
        "calibration": [
            {"weight": w, "predicted": p / w, "actual": a / w}
            for w, a, p in zip(weight[::-1], actual[::-1], predicted[::-1], strict=True)
        ],
        "lift": [
            {
                "top": round(top, 6),
                "lift": _ratio(caught, top * actual.sum()),
                "captured": _ratio(caught, actual.sum()),
            }
            for top, caught in tops
        ],
    }


def _ratio(part: float, whole: float) -> float | None:
    return part / whole if whole else None
