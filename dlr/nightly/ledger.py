"""Which days the gate must judge tonight, and which days set the standard for each."""

from __future__ import annotations

import datetime
from collections.abc import Collection, Iterable

from dlr.features.days import date_text, day_of
from dlr.nightly.candidate import Candidate
from dlr.nightly.gate import Check, Usual
from dlr.nightly.job import Gate
from dlr.nightly.profile import Calendar
from dlr.nightly.registry import State

_NO_FILES = "none"  # the stamp of a day that has no rows


def _with_rows(verdicts: dict[str, str]) -> set[int]:
    dates = (date for date, stamp in verdicts.items() if stamp != _NO_FILES)
    return {day_of(datetime.date.fromisoformat(date)) for date in dates}


def earlier_standard(state: State, fitted: list[int]) -> list[int]:
    """The last accepted days, if refusals have lasted until the window has none."""
    if not fitted:
        return []
    accepted = sorted(day for day in _with_rows(state.accepted) if day <= fitted[-1])
    if not accepted or accepted[-1] >= fitted[0]:
        return []
    lasting = any(accepted[-1] < day <= fitted[-1] for day in _with_rows(state.refused))
    return accepted[-len(fitted) :] if lasting else []


class Ledger:
    """Brings `state` up to date with tonight's verdicts."""

    def __init__(
        self, state: State, stamps: dict[int, str], fitted: list[int], gate: Gate, same_job: bool
    ) -> None:
        self.state, self.stamps, self.gate = state, stamps, gate
        self.once_refused = _with_rows(state.refused)
        self._totals = state.totals if same_job else {}
        self._first = not state.accepted
        # One file that is rewritten nightly changes every stamp, and so does a backfill.
        present = [day for day in fitted if day in stamps and day not in self.once_refused]
        self._in_bulk = 2 * sum(not self._is_accepted(day) for day in present) > len(present)

    def _stamp(self, day: int) -> str:
        return self.stamps.get(day, _NO_FILES)

    def was_accepted(self, day: int) -> bool:
        """Its files may have changed since."""
        return date_text(day) in self.state.accepted

    def _is_accepted(self, day: int) -> bool:
        return self.state.accepted.get(date_text(day)) == self._stamp(day)

    def is_refused(self, day: int) -> bool:
        return self.state.refused.get(date_text(day)) == self._stamp(day)

    def accept(self, *days: int) -> None:
        for day in days:
            self.state.refused.pop(date_text(day), None)
            self.state.accepted[date_text(day)] = self._stamp(day)

    def refuse(self, day: int) -> None:
        self.state.accepted.pop(date_text(day), None)
        self.state.refused[date_text(day)] = self._stamp(day)

    def remember(self, calendar: Calendar) -> None:
        accepted = filter(self._is_accepted, sorted(calendar))
        self.state.totals = {date_text(day): calendar[day].totals for day in accepted}

    def unjudged(self, days: Iterable[int]) -> set[int]:
        """Those that arrived late, were written again, or fell on a missed night."""
        if self._first:  # the first window is what sets the standard
            return {day for day in days if date_text(day) in self.state.refused}
        return {day for day in days if not self._is_accepted(day)}

    def standard_among(self, fitted: list[int]) -> set[int]:
        """After a long gap too few days are known to give a range, so all of them serve."""
        if self._first or not self._in_bulk:
            return set(fitted) - self.unjudged(fitted)
        known = set(filter(self.was_accepted, fitted))
        return known if 2 * len(known) >= len(fitted) else set(fitted)

    def checks(self, day: int, standard: Collection[int], candidate: Candidate) -> list[Check]:
        """A day that was only copied must not lose its place for having been the extreme one."""
        calendar = candidate.calendar
        others = [calendar[each] for each in sorted(standard) if each != day and each in calendar]
        if not (self._in_bulk and self.was_accepted(day) and day in calendar):
            return Usual(others, candidate.model, self.gate).checks(calendar.get(day))
        before = self._totals.get(date_text(day), calendar[day].totals)
        return Usual(others, candidate.model, self.gate, before).checks(calendar[day])
