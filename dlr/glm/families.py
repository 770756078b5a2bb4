"""The families with one margin, and the table of all families."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
import scipy

from dlr.arrays import Floats
from dlr.blocks.rows import Response
from dlr.errors import InputError
from dlr.glm.elementary import logit_curvature, logit_loss
from dlr.glm.family import Family, Pairs
from dlr.glm.multiclass import OneVsOne, OneVsRest, Softmax


def _x_log_x(x: Floats) -> Floats:
    return x * np.log(np.where(x > 0, x, 1))


def _log_factorial(x: Floats) -> Floats:

    return np.asarray(scipy.special.gammaln(x + 1))


class Binomial(Family):
    """`y` is 0 or 1 in an integer type, or a share of successes in a floating one."""

    name = "binomial"
    links = ("logit", "probit", "cloglog", "log", "identity")

    def loss(self, margin: Floats, y: Any) -> tuple[Floats, Floats]:
        if self.link_name == "logit":
            loss, gradient = logit_loss(margin, y)
        else:
            yes, no = self.link.log_curves(margin)
            loss, gradient = (-y * yes[i] - (1 - y) * no[i] for i in (0, 1))
        if y.dtype.kind == "f":
            loss += _x_log_x(y) + _x_log_x(1 - y)
        return loss[0], gradient

    def curvature(self, margin: Floats, y: Any, pairs: Pairs, observed: bool) -> Floats:
        if self.link_name == "logit":
            return logit_curvature(margin)
        yes, no = self.link.log_curves(margin)
        return -y * yes[2] - (1 - y) * no[2] if observed else -yes[1] * no[1]

    def variance(self, mean: Floats) -> Floats:
        return mean * (1 - mean)

    def constant(self, response: Response) -> Floats | None:
        if (n := response.trials) is None:
            return None
        y = response.y
        ways = _log_factorial(n) - _log_factorial(n * y) - _log_factorial(n * (1 - y))
        return ways / n + _x_log_x(y) + _x_log_x(1 - y)


class PowerFamily(Family):
    """The variance is a power of the mean."""

    power: int

    def deviance(self, y: Floats, mean: Floats) -> Floats:
        """Half the unit deviance."""
        raise NotImplementedError

    def variance(self, mean: Floats) -> Floats:
        return mean**self.power

    def _slope_over_variance(self, mean: Floats, slope: Floats) -> Any:
        if self.link_name == "log":  # stays finite when the mean underflows
            return 1.0 if self.power == 1 else mean ** (1 - self.power)
        return slope / self.variance(mean)

    def loss(self, margin: Floats, y: Any) -> tuple[Floats, Floats]:
        mean, slope, _ = self.link.curve(margin)
        return self.deviance(y, mean[0]), (mean - y) * self._slope_over_variance(mean, slope)

    def curvature(self, margin: Floats, y: Any, pairs: Pairs, observed: bool) -> Floats:
        mean, slope, bend = self.link.curve(margin)
        expected: Floats = slope * self._slope_over_variance(mean, slope)
        if not observed or self.link_name == self.links[0]:  # the two agree for the canonical link
            return expected
        change = bend / self.variance(mean) - (self.power * expected / mean if self.power else 0)
        return np.asarray(expected + (mean - y) * change)


class Poisson(PowerFamily):
    name = "poisson"
    links = ("log", "identity", "inverse")
    power = 1

    def deviance(self, y: Floats, mean: Floats) -> Floats:
        tiny = np.finfo(float).tiny  # makes the first term 0 where y is
        loss = y * np.log((y + tiny) / (mean + tiny) + tiny) - y + mean
        return loss if self.link_name == "log" else np.where(mean > 0, loss, np.inf)

    def constant(self, response: Response) -> Floats:
        return np.asarray(_x_log_x(response.y) - response.y - _log_factorial(response.y))


class Gaussian(PowerFamily):
    name = "gaussian"
    links = ("identity", "log", "inverse")
    power = 0
    has_dispersion = True
    separates = False

    def deviance(self, y: Floats, mean: Floats) -> Floats:
        return (y - mean) ** 2 / 2

    def log_likelihood(self, deviance: float, constant: float, observations: float) -> float:
        return -observations / 2 * (math.log(2 * math.pi * deviance / observations) + 1)


class Gamma(PowerFamily):
    name = "gamma"
    links = ("inverse", "log", "identity")
    power = 2
    has_dispersion = True
    separates = False

    def deviance(self, y: Floats, mean: Floats) -> Floats:
        excess = (y - mean) / mean
        return np.asarray(excess - np.where(excess > -0.5, np.log1p(excess), np.log(y / mean)))

    def constant(self, response: Response) -> Floats:
        return np.asarray(-np.log(response.y))

    def log_likelihood(self, deviance: float, constant: float, observations: float) -> float:
        shape = observations / deviance  # as R's glm() has it for the AIC
        each = shape * math.log(shape) - shape - math.lgamma(shape)
        return observations * each - shape * deviance / 2 + constant


FAMILIES: dict[str, type[Family]] = {
    family.name: family
    for family in (Binomial, Poisson, Gaussian, Gamma, Softmax, OneVsRest, OneVsOne)
}


def family_of(name: str, link: str | None, multiclass: str, classes: int) -> Family:
    family = FAMILIES[multiclass if name == "multinomial" else name]
    if link is not None and link not in family.links:
        raise InputError(f"--family {name} can't take --link {link}; use {', '.join(family.links)}")
    return family(link or family.links[0], classes)
