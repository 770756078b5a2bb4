"""The gate: is a new day like the window's days, and is the candidate as good as what serves?

Days differ among themselves, so each limit applies beyond the window's own day-to-day range.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dlr.arrays import Floats
from dlr.model.fitted import Fitted
from dlr.nightly.job import Gate
from dlr.nightly.profile import Day

_LEAST_SHARE = 1e-4  # of a bucket in the PSI, which is infinite at 0
_NUMBER_BUCKETS = 10
_SURELY = 4  # standard errors


@dataclass(frozen=True)
class Check:
    name: str
    value: float
    limit: float
    reason: str | None  # None if it passed


EMPTY = Check("rows", 0, 1, "the day is empty: it has no rows with a target")


def psi(counts: Floats, usual: Floats) -> float:
    """The population stability index."""
    a, b = (np.maximum(each / max(each.sum(), 1), _LEAST_SHARE) for each in (counts, usual))
    return float((a - b) @ np.log(a / b))


@dataclass(frozen=True)
class Usual:
    """The days that new ones are measured against."""

    days: list[Day]
    model: Fitted
    gate: Gate
    # For a day that passed before its files were written again: its totals then. They say
    # nothing of its terms, so those are not checked.
    before: Sequence[float] = ()

    def checks(self, day: Day | None) -> list[Check]:
        if day is None:
            return [EMPTY]
        if not self.days and not self.before:
            return []
        drifts = () if self.before else self._drifts(day)
        return [self._rows(day), *self._rates(day), self._direction(day), *drifts]

    @cached_property
    def _totals(self) -> Floats:
        return np.array([*(day.totals for day in self.days), *filter(None, [self.before])])

    def _rows(self, day: Day) -> Check:
        smallest = float(self._totals[:, 0].min())
        limit = self.gate.min_day_share * smallest
        reason = (
            f"it has only {day.rows:,.0f} rows, and the window's smallest day has {smallest:,.0f}"
        )
        return Check("rows", day.rows, limit, reason if day.rows < limit else None)

    def _rates(self, day: Day) -> Iterator[Check]:
        target, ratio = self.model.target, self.gate.max_rate_ratio
        rates = self._totals[:, 1:]
        for k, (rate, low, high) in enumerate(
            zip(day.rates, rates.min(0), rates.max(0), strict=True)
        ):
            if len(day.rates) > 1 and not high:
                continue  # a new class, which only --fresh lets in
            least, most = low / ratio, high * ratio
            if target.family == "gaussian" and low <= 0:  # a ratio means nothing across zero
                reach = (ratio - 1) * max(high - low, -low)
                least, most = low - reach, high + reach
            which = f" = {target.classes[k]}" if len(rates[0]) > 1 else ""
            word, form = ("rate", ".3%") if target.family.endswith("nomial") else ("mean", ".4g")
            reason = (
                f"the {word} of the target {target.column}{which} is {rate:{form}}, and the "
                f"window's days run from {low:{form}} to {high:{form}}"
            )
            limit = least if rate < (low + high) / 2 else most
            yield Check(f"{word}{which}", rate, limit, None if least <= rate <= most else reason)

    def _direction(self, day: Day) -> Check:
        """Flipped labels near a rate of a half leave the rate, and both models' losses, alike."""
        limit = -_SURELY / math.sqrt(day.rows)
        reason = (
            f"its target runs against the predictions (correlation {day.correlation:.2f}), as "
            "flipped labels would"
        )
        return Check(
            "correlation", day.correlation, limit, reason if day.correlation < limit else None
        )

    def _drifts(self, day: Day) -> Iterator[Check]:
        for number, term in enumerate(self.model.columns.terms):
            counts, usual = self._buckets(day, number), self._usual_buckets[number]
            total = usual.sum(axis=0)
            own = max(psi(each, total - each) for each in usual) if len(usual) > 1 else 0.0
            missing = day.missing_share(number)
            usually = max(each.missing_share(number) for each in self.days)
            # A month, say, has one value a day, and a new value is no news. Losing it is.
            daily = (np.count_nonzero([counts, *usual], axis=1) <= 1).all()
            drift, limit = psi(counts, total), self.gate.max_psi + own
            if daily:
                drift, limit = (
                    psi(np.array([missing, 1 - missing]), np.array([usually, 1 - usually])),
                    self.gate.max_psi,
                )
                drift *= missing > usually
            reason = (
                f"{term.name} has drifted: its PSI is {drift:.2f}, and the limit is {limit:.2f}"
            )
            if missing > usually + 0.05:
                reason += f"; it is missing in {missing:.0%} of the rows"
            yield Check(f"psi of {term.name}", drift, limit, reason if drift > limit else None)

    @cached_property
    def _usual_buckets(self) -> list[Floats]:
        terms = range(len(self.model.columns.terms))
        return [np.array([self._buckets(day, term) for day in self.days]) for term in terms]

    @cached_property
    def _cuts(self) -> dict[int, Floats]:
        """For each number, the cells at which its buckets begin: deciles, and the two outsides."""
        cuts = {}
        for term in self.days[0].numbers:
            running = np.cumsum(sum(day.numbers[term] for day in self.days))
            shares = np.linspace(1e-9, 1 - 1e-9, _NUMBER_BUCKETS + 1)
            inner = np.searchsorted(running, shares * running[-1])
            cuts[term] = np.unique([0, inner[0], *np.minimum(inner[1:] + 1, len(running) - 1)])
        return cuts

    def _buckets(self, day: Day, term: int) -> Floats:
        if term not in day.numbers:
            return day.levels[term]
        values = np.add.reduceat(day.numbers[term], self._cuts[term].astype(int))
        return np.append(values, day.missing_share(term) * day.rows)


def loss_check(candidate: float, current: float, gate: Gate) -> Check:
    increase = candidate / current - 1 if current else float(candidate > 0)
    reason = (
        f"the new model's holdout loss is {candidate:.5g} against the current model's "
        f"{current:.5g}: {increase:+.2%}, and the limit is {gate.max_loss_increase:+.2%}"
    )
    passed = increase <= gate.max_loss_increase
    return Check("holdout loss", increase, gate.max_loss_increase, None if passed else reason)
