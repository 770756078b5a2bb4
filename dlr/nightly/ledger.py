"""Which days the gate must judge tonight, and which days set the standard for each."""

from __future__ import annotations

from collections.abc import Collection, Iterable

from dlr.features.days import date_text
from dlr.nightly.candidate import Candidate
from dlr.nightly.gate import Check, Usual
from dlr.nightly.job import Gate
from dlr.nightly.profile import Calendar
from dlr.nightly.registry import State

_NO_FILES = "none"  # the stamp of a day that has no rows


class Ledger:
    """Brings `state` up to date with tonight's verdicts."""

    def __init__(
        self, state: State, stamps: dict[int, str], fitted: list[int], gate: Gate, same_job: bool
    ) -> None:
        self.state, self.stamps, self.gate = state, stamps, gate
        self._totals = dict(state.totals) if same_job else {}
        self._first = not state.accepted
        self._doubted = {
            day for day in stamps if state.refused.get(date_text(day), _NO_FILES) != _NO_FILES
        }
        present = [day for day in fitted if day in stamps]
        # Then the window itself can't say what is usual.
        self.drained = not self._doubted.isdisjoint(present) and not any(map(self._known, present))
        # One file that is rewritten nightly changes every stamp, and so does a backfill.
        present = [day for day in present if not self.is_refused(day)]
        self._in_bulk = 2 * sum(not self._is_accepted(day) for day in present) > len(present)

    def _stamp(self, day: int) -> str:
        return self.stamps.get(day, _NO_FILES)

    def _known(self, day: int) -> bool:
        """Accepted at some time, though its files may have changed since."""
        return date_text(day) in self.state.accepted

    def _is_accepted(self, day: int) -> bool:
        return self.state.accepted.get(date_text(day)) == self._stamp(day)

    def is_refused(self, day: int) -> bool:
        return self.state.refused.get(date_text(day)) == self._stamp(day)

    def accept(self, day: int) -> None:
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

    def checks_of_fitted(self, day: int, fitted: list[int], candidate: Candidate) -> list[Check]:
        """With few days left as they were accepted, all serve that were never refused."""
        if self.drained and self._totals:
            usual = Usual([], candidate.model, self.gate, list(self._totals.values()))
            return usual.checks(candidate.calendar.get(day))
        apart = self._doubted if self._in_bulk and not self._first else self.unjudged(fitted)
        return self.checks(day, set(fitted) - apart, candidate)

    def checks(self, day: int, standard: Collection[int], candidate: Candidate) -> list[Check]:
        """A day that was only copied must not lose its place for having been the extreme one."""
        calendar, date = candidate.calendar, date_text(day)
        others = [calendar[each] for each in sorted(standard) if each != day and each in calendar]
        if not (self._in_bulk and self._known(day) and day in calendar):
            return Usual(others, candidate.model, self.gate).checks(calendar.get(day))
        before = self._totals.get(date, calendar[day].totals)
        return Usual(others, candidate.model, self.gate, [before]).checks(calendar[day], False)
