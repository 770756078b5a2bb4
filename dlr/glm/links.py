"""Links: from a margin to a mean, with derivatives."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import scipy

from dlr.arrays import Floats

Curve = tuple[Floats, Floats, Floats]  # a function's value, and its first two derivatives


@dataclass(frozen=True)
class Link:
    margin: Callable[[Floats], Floats]  # of a mean
    curve: Callable[[Floats], Curve]  # of the mean
    ratio: str | None = None  # what exp(coefficient) is called
    # The curves of log(mean) and log(1 - mean), where the plain way would lose all digits.
    logs: Callable[[Floats], tuple[Curve, Curve]] | None = None

    def log_curves(self, margin: Floats) -> tuple[Curve, Curve]:
        if self.logs:
            return self.logs(margin)
        mean, slope, bend = self.curve(margin)
        return _log_of(mean, slope, bend), _log_of(1 - mean, -slope, -bend)


def _log_of(value: Floats, slope: Floats, bend: Floats) -> Curve:
    return np.log(value), slope / value, bend / value - (slope / value) ** 2


def logistic(margin: Floats) -> Floats:
    with np.errstate(over="ignore"):
        return 1 / (1 + np.exp(-margin))


def _logit(margin: Floats) -> Curve:
    p, q = logistic(margin), logistic(-margin)
    return p, p * q, p * q * (q - p)


def _probit(margin: Floats) -> Curve:

    density = np.exp(-(margin**2) / 2) / np.sqrt(2 * np.pi)
    return scipy.special.ndtr(margin), density, -margin * density


def _probit_logs(margin: Floats) -> tuple[Curve, Curve]:

    def side(x: Floats, sign: int) -> Curve:
        value = scipy.special.log_ndtr(x)
        mills = np.exp(-(x**2) / 2 - value) / np.sqrt(2 * np.pi)
        return value, sign * mills, -mills * (x + mills)

    return side(margin, 1), side(-margin, -1)


def _probit_margin(mean: Floats) -> Floats:

    return np.asarray(scipy.special.ndtri(mean))


def _hazard(margin: Floats) -> Floats:
    return np.exp(np.clip(margin, -700, 300))  # its square must stay finite too


def _cloglog(margin: Floats) -> Curve:
    hazard = _hazard(margin)
    slope = hazard * np.exp(-hazard)
    return -np.expm1(-hazard), slope, slope * (1 - hazard)


def _cloglog_logs(margin: Floats) -> tuple[Curve, Curve]:
    hazard = _hazard(margin)
    mean, slope, _ = _cloglog(margin)
    ratio = slope / mean
    return (np.log(mean), ratio, ratio * (1 - hazard - ratio)), (-hazard, -hazard, -hazard)


def _log(margin: Floats) -> Curve:
    mean = np.exp(margin)
    return mean, mean, mean


def _inverse(margin: Floats) -> Curve:
    mean = 1 / margin
    return mean, -(mean**2), 2 * mean**3


LINKS = {
    "logit": Link(lambda p: np.log(p / (1 - p)), _logit, "odds ratio"),
    "probit": Link(_probit_margin, _probit, logs=_probit_logs),
    "cloglog": Link(lambda p: np.log(-np.log1p(-p)), _cloglog, "hazard ratio", _cloglog_logs),
    "log": Link(np.log, _log, "rate ratio"),
    "identity": Link(lambda mean: mean, lambda x: (x, np.ones_like(x), np.zeros_like(x))),
    "inverse": Link(lambda mean: 1 / mean, _inverse),
}
