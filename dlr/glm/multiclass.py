"""Three ways to fit several classes. Each is one objective, so its sub-models share every pass."""

from __future__ import annotations

from itertools import combinations
from typing import Any

import numpy as np

from dlr.arrays import Floats
from dlr.glm.elementary import exp_of_negative, logit_curvature, logit_loss
from dlr.glm.family import Family, Pairs


def _normalised(logs: Floats) -> tuple[Floats, Floats]:
    """Shares in proportion to exp(logs), and the log of their sum."""
    top = logs.max(axis=0)
    shares = exp_of_negative(logs - top)
    total = shares.sum(axis=0)
    shares /= total
    return shares, top + np.log(total)


class Multiclass(Family):
    links = ("logit",)

    @property
    def margins(self) -> int:
        return self.classes

    def margin_names(self, classes: tuple[str, ...]) -> list[str]:
        return [f"{name}:" for name in classes]

    def scores(self, margin: Floats) -> Floats:
        """Each class's log probability, up to a constant for the row."""
        raise NotImplementedError

    def mean(self, margin: Floats) -> Floats:
        return _normalised(self.scores(margin))[0].T

    def log_mean(self, margin: Floats) -> Floats:
        scores = self.scores(margin)
        return scores - _normalised(scores)[1]

    def _is_class(self, y: Any) -> Any:
        return y == np.arange(self.classes, dtype=y.dtype)[:, None]


class Softmax(Multiclass):
    name = "softmax"
    coupled = True

    def scores(self, margin: Floats) -> Floats:
        return margin

    def loss(self, margin: Floats, y: Any) -> tuple[Floats, Floats]:
        shares, log_total = _normalised(margin)
        own = y.astype(np.intp) * len(y) + np.arange(len(y))
        shares.reshape(-1)[own] -= 1
        return log_total - margin.take(own), shares

    def curvature(self, margin: Floats, y: Any, pairs: Pairs, observed: bool) -> Floats:
        shares = _normalised(margin)[0]
        return np.array([shares[a] * ((a == b) - shares[b]) for a, b in pairs])

    def start(self, mean: float, class_mass: Floats) -> Floats:
        return np.asarray(np.log(class_mass) - np.log(class_mass).mean())


class OneVsRest(Multiclass):
    name = "ovr"

    def scores(self, margin: Floats) -> Floats:
        return np.minimum(margin, 0) - np.log1p(np.exp(-np.abs(margin)))

    def loss(self, margin: Floats, y: Any) -> tuple[Floats, Floats]:
        loss, gradient = logit_loss(margin, self._is_class(y))
        return loss.sum(axis=0), gradient

    def curvature(self, margin: Floats, y: Any, pairs: Pairs, observed: bool) -> Floats:
        return logit_curvature(margin)

    def start(self, mean: float, class_mass: Floats) -> Floats:
        return np.log(class_mass / (class_mass.sum() - class_mass))


class OneVsOne(Multiclass):
    """A margin for each two classes, fitted on their rows alone: the later against the earlier."""

    name = "ovo"

    @property
    def margins(self) -> int:
        return self.classes * (self.classes - 1) // 2

    @property
    def contests(self) -> Any:
        return np.array(list(combinations(range(self.classes), 2))).T

    def margin_names(self, classes: tuple[str, ...]) -> list[str]:
        return [f"{later} vs {earlier}:" for earlier, later in combinations(classes, 2)]

    def scores(self, margin: Floats) -> Floats:
        """Coupled as p(i) ∝ 1 / (1 + Σ odds of j against i): exact if the contests agree."""
        against = np.zeros((self.classes, self.classes, margin.shape[1]))
        earlier, later = self.contests
        against[later, earlier], against[earlier, later] = margin, -margin
        return -_normalised(against)[1]

    def loss(self, margin: Floats, y: Any) -> tuple[Floats, Floats]:
        earlier, later = self._is_class(y)[self.contests]
        loss, gradient = logit_loss(margin, later)
        return (loss * (earlier | later)).sum(axis=0), gradient * (earlier | later)

    def curvature(self, margin: Floats, y: Any, pairs: Pairs, observed: bool) -> Floats:
        return np.asarray(logit_curvature(margin) * self._is_class(y)[self.contests].any(axis=0))

    def start(self, mean: float, class_mass: Floats) -> Floats:
        earlier, later = class_mass[self.contests]
        return np.asarray(np.log(later / earlier))
