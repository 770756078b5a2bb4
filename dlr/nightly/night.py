"""One night's work: choose the days, fit, and put the result before the gate."""

from __future__ import annotations

import math
from dataclasses import asdict, dataclass, field
from typing import Any

from dlr import progress
from dlr.engine.runner import Runner
from dlr.errors import InputError, NoRoom
from dlr.features.days import date_text
from dlr.model.fitted import Fitted
from dlr.nightly.candidate import Candidate, Recipe, train_candidate
from dlr.nightly.gate import EMPTY, Check, Usual, loss_check
from dlr.nightly.registry import State
from dlr.nightly.window import Days
from dlr.workflows import evaluate, validation

_NO_FILES = "none"  # the stamp of a day that has no rows


@dataclass
class Night:
    runner: Runner
    days: Days
    state: State  # brought up to date with what the gate finds
    current: Fitted | None
    recipe: Recipe | None  # None when the terms are to be chosen anew
    warm: bool
    fitted: list[int]
    held: list[int]
    model: Fitted | None = None
    reasons: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    checks: list[dict[str, Any]] = field(default_factory=list)
    metrics: dict[str, Any] = field(default_factory=dict)

    def run(self, force: bool) -> None:
        """With `force`, the held-out days are accepted whatever the gate says."""
        self._stamps = self.days.stamps()
        self._leave_out_refused()
        if not force and not any(day in self._stamps for day in self.held):
            self._record({day: [EMPTY] for day in self.held})
        elif (candidate := self._candidate()) is not None:
            self.model, self.recipe = candidate.model, candidate.recipe
            self.notes += candidate.notes
            self._compare(candidate)
        for day in self.held if force and self.model else ():
            self._accept(day)

    def _stamp(self, day: int) -> str:
        return self._stamps.get(day, _NO_FILES)

    def _accept(self, day: int) -> None:
        self.state.refused.pop(date_text(day), None)
        self.state.accepted[date_text(day)] = self._stamp(day)

    def _leave_out_refused(self) -> None:
        """The newest day is always judged, or repeating a refused night could pass."""
        out = [
            day
            for day in (*self.fitted, *self.held[:-1])
            if self.state.refused.get(date_text(day)) == self._stamp(day)
        ]
        if dates := [date_text(day) for day in out if day in self._stamps]:
            self.notes.append(f"left out, since the gate refused them: {', '.join(dates)}")
        self.fitted = [day for day in self.fitted if day not in out and day in self._stamps]
        self.held = [day for day in self.held if day not in out]

    def _unjudged(self) -> set[int]:
        """Days to fit on that arrived late, were written again, or fell on a missed night."""
        known = self.state.accepted
        if not known:  # the first window is what sets the standard
            return {day for day in self.fitted if date_text(day) in self.state.refused}
        changed = {day for day in self.fitted if known.get(date_text(day)) != self._stamp(day)}
        if 2 * len(changed) <= len(self.fitted):
            return changed
        # One file that is rewritten nightly changes every stamp.
        return {day for day in changed if date_text(day) not in known}

    def _faults(self, day: int, new: set[int], candidate: Candidate) -> list[str]:
        """After a long gap too few days are known to give a range, so all the others serve."""
        calendar, doubted = candidate.calendar, new if 2 * len(new) <= len(self.fitted) else {day}
        known = [calendar[each] for each in self.fitted if each not in doubted and each in calendar]
        checks = Usual(known, candidate.model, self.days.job.gate).checks(calendar.get(day))
        return [check.reason for check in checks if check.reason]

    def _candidate(self) -> Candidate | None:
        """A bad day among those to fit on is left out, and the fit is made again."""
        while self.fitted:
            new = self._unjudged()
            days = (self.fitted, self.held, [*new, *self.held])
            candidate = train_candidate(
                self.runner, self.days, *days, self.current, self.recipe, self.warm
            )
            calendar = candidate.calendar
            failed = {day: self._faults(day, new, candidate) for day in sorted(new)}
            if not any(failed.values()):
                for day in self.fitted:
                    self._accept(day)
                everything = [calendar[day] for day in self.fitted if day in calendar]
                usual = Usual(everything, candidate.model, self.days.job.gate)
                self._record({day: usual.checks(calendar.get(day)) for day in self.held})
                return candidate
            for day, reasons in failed.items():
                if reasons:
                    self.fitted.remove(day)
                    self.state.refused[date_text(day)] = self._stamp(day)
                    self.notes.append(f"left out {date_text(day)}: {reasons[0]}")
        self.reasons.append("the window has no rows to fit on")
        return None

    def _record(self, checks: dict[int, list[Check]]) -> None:
        for day, own in checks.items():
            date = date_text(day)
            self.checks += [{"date": date} | asdict(check) for check in own]
            self.reasons += (failed := [f"{date}: {c.reason}" for c in own if c.reason])
            self._accept(day)
            if failed:
                self.state.refused[date] = self.state.accepted.pop(date)

    def _compare(self, candidate: Candidate) -> None:
        if not candidate.model.facts.converged:
            self.reasons.append(f"the fit did not converge ({candidate.model.facts.outcome})")
        if not any(day in candidate.calendar for day in self.held):
            return
        progress.current().phase("Judging")
        source, job = self.days.part(self.held), self.days.job
        self.model = validation.validated(
            self.runner, source, candidate.model, job.settings, "held out"
        )
        self.metrics["candidate"] = own = self.model.facts.metrics
        if self.current is None:
            return
        try:
            if _question(self.current) != _question(self.model):
                raise InputError("it has another target or family")
            judgement = evaluate.judge(self.runner, source, self.current, self.current.threshold)
        except NoRoom:
            raise  # no reason to promote without a comparison
        except InputError as error:
            self.notes.append(f"the current model can't be compared with: {error}")
            return
        self.metrics["current"] = other = validation.brief(
            self.current, judgement, self.current.threshold
        )
        new_loss, old_loss = (
            math.inf if loss is None else loss for loss in map(loss_of, (own, other))
        )
        check = loss_check(new_loss, old_loss, job.gate)
        self.checks.append(asdict(check))
        self.reasons += filter(None, [check.reason])


def _question(model: Fitted) -> tuple[Any, ...]:
    return model.target.column, model.target.family, model.target.weight, model.target.trials


def loss_of(figures: dict[str, Any]) -> float | None:
    return figures.get("log_loss", figures.get("mean_deviance"))
