"""One night's work: choose the days, fit, and put the result before the gate."""

from __future__ import annotations

import math
from collections.abc import Collection
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from typing import Any

from dlr import progress
from dlr.engine.runner import Runner
from dlr.errors import InputError, NoRoom
from dlr.features.days import date_text
from dlr.glm.thresholds import UnmetGoal
from dlr.model.fitted import Fitted
from dlr.nightly.candidate import Candidate, Recipe, train_candidate
from dlr.nightly.gate import EMPTY, Check, loss_check
from dlr.nightly.ledger import Ledger
from dlr.nightly.registry import State
from dlr.nightly.window import Days
from dlr.workflows import evaluate, validation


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
    earlier: list[int]  # accepted days before the window, if it has none of its own
    model: Fitted | None = None
    reasons: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    checks: list[dict[str, Any]] = field(default_factory=list)
    metrics: dict[str, Any] = field(default_factory=dict)

    def run(self, force: bool) -> None:
        """With `force`, the held-out days are accepted whatever the gate says."""
        stamps, gate = self.days.stamps(), self.days.job.gate
        self._ledger = ledger = Ledger(self.state, stamps, self.fitted, gate, bool(self.recipe))
        present = [day for day in self.fitted if day in stamps]
        self._leave_out_refused()
        if not force and not any(day in stamps for day in self.held):
            for day in self.held:
                self._record(day, [EMPTY])
            return
        self._screen()
        if force and not self.fitted:
            self.fitted, self.notes = present, []
            ledger.accept(*present)
        if (candidate := self._candidate()) is not None:
            self.model, self.recipe = candidate.model, candidate.recipe
            self.notes += candidate.notes
            self._judge_held(candidate)
            self._compare(candidate)
            if force:
                ledger.accept(*self.held)
            ledger.remember(candidate.calendar)

    def _leave_out_refused(self) -> None:
        """The newest day is always judged, or repeating a refused night could pass."""
        stamps = self._ledger.stamps
        out = list(filter(self._ledger.is_refused, (*self.fitted, *self.held[:-1])))
        if dates := [date_text(day) for day in out if day in stamps]:
            self.notes.append(f"left out, since the gate refused them: {', '.join(dates)}")
        self.fitted = [day for day in self.fitted if day not in out and day in stamps]
        self.held = [day for day in self.held if day not in out]

    def _screen(self) -> None:
        """Days under suspicion are judged by a model that has not learnt from them."""
        ledger = self._ledger
        doubted = [day for day in self.fitted if self.earlier or day in ledger.once_refused]
        trusted = [
            d for d in self.earlier or self.fitted if d in ledger.stamps and d not in doubted
        ]
        trusted = list(filter(ledger.was_accepted, trusted)) or trusted
        if doubted and trusted:
            self._sift(doubted, trusted, self._trained(trusted, doubted, doubted))
            ledger.accept(*set(doubted).intersection(self.fitted))
        elif doubted:
            self.fitted = []
            self.notes.append("no accepted day is left in the data to measure the others against")

    def _candidate(self) -> Candidate | None:
        """A bad day among those to fit on is left out, and the fit is made again."""
        ledger = self._ledger
        while self.fitted:
            new = sorted(ledger.unjudged(self.fitted))
            candidate = self._trained(self.fitted, self.held, [*new, *self.held])
            if self._sift(new, ledger.standard_among(self.fitted), candidate):
                ledger.accept(*self.fitted)
                return candidate
        advice = "; if the days left out are right, --force accepts them" if self.notes else ""
        self.reasons.append(f"the window has no rows to fit on{advice}")
        return None

    def _trained(self, fitted: list[int], held: list[int], new: list[int]) -> Candidate:
        return train_candidate(
            self.runner, self.days, fitted, held, new, self.current, self.recipe, self.warm
        )

    def _sift(self, days: list[int], standard: Collection[int], candidate: Candidate) -> bool:
        """Leaves out the days that fail, and says whether all passed."""
        failed = {day: _reasons(self._ledger.checks(day, standard, candidate)) for day in days}
        for day, reasons in failed.items():
            if reasons:
                self.fitted.remove(day)
                self._ledger.refuse(day)
                self.notes.append(f"left out {date_text(day)}: {reasons[0]}")
        return not any(failed.values())

    def _judge_held(self, candidate: Candidate) -> None:
        """A held-out day that an earlier night accepted is part of the standard already."""
        ledger, standard = self._ledger, list(self.fitted)
        for day in self.held:
            known = day != self.held[-1] and ledger.was_accepted(day)
            if not known or ledger.unjudged([day]):
                self._record(day, ledger.checks(day, standard, candidate))
            if known and not ledger.is_refused(day):
                standard.append(day)

    def _record(self, day: int, checks: list[Check]) -> None:
        date = date_text(day)
        self.checks += [{"date": date} | asdict(check) for check in checks]
        self.reasons += (failed := [f"{date}: {reason}" for reason in _reasons(checks)])
        (self._ledger.refuse if failed else self._ledger.accept)(day)

    def _keep_threshold(self, model: Fitted) -> Fitted:
        """For when its goal can't be met tonight."""
        if self.current and _question(self.current) == _question(model):
            model = replace(model, threshold=self.current.threshold)
        self.notes.append(f"no threshold could be chosen, so it is left at {model.threshold:.4g}")
        return model

    def _compare(self, candidate: Candidate) -> None:
        model, job = candidate.model, self.days.job
        if not model.facts.converged:
            self.reasons.append(f"the fit did not converge ({model.facts.outcome})")
        if not any(day in candidate.calendar for day in self.held):
            if isinstance(job.settings.threshold, str):
                self.model = self._keep_threshold(model)
            return
        progress.current().phase("Judging")
        source = self.days.part(self.held)
        validated = partial(validation.validated, self.runner, source, label="held out")
        try:
            self.model = validated(model, job.settings)
        except UnmetGoal as error:
            self.reasons.append(str(error))
            no_goal = replace(job.settings, threshold=None)
            self.model = validated(self._keep_threshold(model), no_goal)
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


def _reasons(checks: list[Check]) -> list[str]:
    return [check.reason for check in checks if check.reason]


def _question(model: Fitted) -> tuple[Any, ...]:
    return model.target.column, model.target.family, model.target.weight, model.target.trials


def loss_of(figures: dict[str, Any]) -> float | None:
    return figures.get("log_loss", figures.get("mean_deviance"))
