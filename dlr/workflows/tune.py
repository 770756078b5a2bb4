"""--tune and --search-crosses: fit, learn from the fit, and fit again from where it ended."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from dlr import progress
from dlr.arrays import Floats
from dlr.data.source import Source
from dlr.engine import blas
from dlr.engine.runner import Runner
from dlr.features.bins import Bin
from dlr.features.crosses import Cross
from dlr.features.neighbours import axes_of, differences, strengths_of
from dlr.features.selection import Selection
from dlr.features.target import Target
from dlr.features.term import Term
from dlr.glm import sums
from dlr.glm.objective import Objective
from dlr.glm.sketch import sampling
from dlr.settings import Settings
from dlr.tuning.evidence import Evidence
from dlr.tuning.pairs import noise_sums
from dlr.workflows import crossing, diagnosis, prepare
from dlr.workflows.fit import solve_for
from dlr.workflows.prepare import Prepared
from dlr.workflows.problem import ridge_of

_TOL = 1e-6  # of the fits on the way
_UPDATES = 4  # of the strengths at the start; each later round makes fewer
_SETTLED = 0.4  # mean change of the strengths' logs
_CROSSES, _CROSSES_A_ROUND, _ROUNDS = 40, 6, 8  # of --tune
_FAR_BEHIND = 0.1  # of the best gain: such a pair waits a round, as it may be the best one's echo
_FAINT = 5e-5  # of the objective: on many rows, a gain can be real and yet not worth a term


def fine_bins(settings: Settings, rows: int) -> Settings:
    """Smoothing makes fine bins safe."""
    if not settings.tune or settings.bins != Settings().bins:
        return settings
    return replace(settings, bins=128 if rows > 20_000 else 64)


def tuned(
    runner: Runner, source: Source, selection: Selection, target: Target, settings: Settings
) -> tuple[Prepared, Floats]:
    """Leaves the chosen terms in the selection. Returns their blocks, and a start for the fit."""
    with blas.single_threaded(with_scipy=True):
        tuner = Tuner(runner, source, selection, target, settings)
        tuner.run()
    selection.terms = list(tuner.prepared.columns.terms)
    return tuner.prepared, tuner.guess


@dataclass
class Tuner:
    runner: Runner
    source: Source
    selection: Selection
    target: Target
    settings: Settings
    added: dict[str, float] = field(
        default_factory=dict
    )  # our crosses, and the gain each must show
    tried: set[frozenset[str]] = field(default_factory=set)
    fixed: dict[str, list[bool]] = field(default_factory=dict)  # strengths that the user has set

    def run(self) -> None:
        settings = self.settings
        self.prepared = self._encoded()
        self.guess: Floats = np.zeros((0, 0))
        for term in self.prepared.columns.terms:
            axes = [
                axis.smooth is not None or getattr(term, "smooth", None) is not None
                for axis in axes_of(term)
            ]
            self.fixed[term.name] = [term.l2 is not None, *axes]
        progress.current().phase("Tuning")
        self._settle(_UPDATES)
        wanted = _CROSSES if settings.search_crosses is None else settings.search_crosses
        for _ in range(_ROUNDS if settings.tune else wanted):
            if len(self.added) >= wanted or not self._add_crosses(wanted - len(self.added)):
                break
            self._settle(2)

    def _encoded(self) -> Prepared:
        encoder = prepare.encoder_of(self.selection, self.target, self.settings)
        return prepare.encode(self.runner, self.source, self.selection, encoder, self.settings)

    def _fit(self) -> None:
        quick = replace(
            self.settings, solver="auto", tol=_TOL, max_passes=None, se="none", class_weight=None
        )
        with progress.reporting_to(progress.Listener()):
            solved = solve_for(self.prepared, quick, self.guess if self.guess.size else None)
        self.objective: Objective = solved.objective
        self.coef, self.guess = solved.fit.coef, solved.objective.unscaled(solved.fit.coef)
        noise = partial(noise_sums, self.objective.family, self.guess)
        squares, expected = self.prepared.over_blocks(
            sums.Viewed(sampling(self.objective, 0, 0), noise)
        ).arrays[0]
        # A close fit shrinks the residuals, so a fixed dispersion is never taken to be less.
        self.dispersion = max(
            squares / expected, 1e-12 if self.objective.family.has_dispersion else 1
        )

    def _settle(self, updates: int) -> None:
        """Fit and choose the strengths in turn, and drop crosses that gain too little."""
        self._fit()
        for update in range(updates if self.settings.tune else 1):
            terms, gains, change = self._strengths()
            if self.settings.tune:
                self.prepared = self.prepared.with_terms(terms)
            last = not self.settings.tune or update == updates - 1 or change < _SETTLED
            weak = [
                t
                for t, gain in zip(terms, gains, strict=True)
                if gain < self.added.get(t.name, -math.inf)
            ]
            if last and weak:
                for term in weak:
                    del self.added[term.name]
                self._change_terms(
                    [t for t in self.prepared.columns.terms if t.name not in {w.name for w in weak}]
                )
            if self.settings.tune or weak:
                self._fit()
            progress.current().status(
                f"{len(self.added)} crosses, {self.prepared.columns.width - 1:,} columns"
            )
            if last:
                return

    def _strengths(self) -> tuple[list[Term], list[float], float]:
        """Each term with its best strengths, its evidence, and how far the strengths moved."""
        objective, settings = self.objective, self.settings
        point, coef = objective.at(self.coef, diagonal=True), objective.shaped(self.coef)
        assert point.diagonal is not None
        curvature = objective.shaped(point.diagonal)
        pull = (
            curvature * coef - objective.shaped(point.gradient) + objective.penalty.gradient(coef)
        )
        if not settings.standardize:  # the ridge then applies in the columns' own units
            curvature, pull = curvature * objective.layout.scale**2, pull * objective.layout.scale
        row = float(curvature[:, 0].mean()) / objective.rows
        terms, gains, moves = [], [], []
        for term, vocabulary, span in self.prepared.columns:
            evidence = Evidence(
                curvature[:, span],
                pull[:, span],
                differences(term, vocabulary),
                self.dispersion,
                term.one_hot,
            )
            start = np.array([ridge_of(term, settings), *strengths_of(term, settings.smooth)])
            movable = [not fixed for fixed in self.fixed.get(term.name, [False] * len(start))]
            level = max(float(curvature[:, span].mean()), row)
            lows, highs = np.full(len(start), 0.05 * row), np.full(len(start), 300 * level)
            first = np.where(
                np.array(movable) & (start == 0), level / 4, np.maximum(start, 1e-9 * row)
            )
            best, gain = evidence.best(first, movable, lows, highs)
            best = np.where(movable, best, start)
            terms.append(
                _with_strengths(
                    term,
                    [
                        float(f"{x:.3g}") if m else float(x)
                        for x, m in zip(best, movable, strict=True)
                    ],
                )
            )
            gains.append(gain)
            moves.append(np.abs(np.log((best + level / 10) / (start + level / 10))).max())
        return terms, gains, float(np.mean(moves or [0]))

    def _add_crosses(self, most: int) -> bool:
        objective, deep = (
            self.objective,
            self.settings.tune and self.settings.search_crosses is None,
        )
        importance = diagnosis.importance(self.prepared, objective, self.coef)
        found = crossing.search(
            self.prepared, objective, self.coef, importance, self.dispersion, deep
        )
        found = [each for each in found if each.columns not in self.tried]
        # The best of many pairs gains about the log of their number by chance.
        least = math.log(len(found) + 1) + (0 if deep else 3)
        least = max(least, _FAINT * min(objective.rows, crossing.MOST_ROWS))
        chosen: list[crossing.Found] = []
        for each in found:
            overlaps = sum(len(each.columns & other.columns) for other in chosen)
            if (
                each.gain > max(least, _FAR_BEHIND * found[0].gain)
                and overlaps <= 1
                and each.columns not in self.tried
            ):
                chosen.append(each)
                self.tried.add(each.columns)
            if len(chosen) == min(most, _CROSSES_A_ROUND):
                break
        if chosen:
            crosses = [self._cross(each) for each in chosen]
            self.added |= {cross.name: least / 2 for cross in crosses}
            self._change_terms([*self.prepared.columns.terms, *crosses])
        return bool(chosen)

    def _cross(self, found: crossing.Found) -> Term:
        parts: list[Term] = []
        for term, bins in found.sides:
            if isinstance(term, Bin) and bins:
                # Smoothing lets a pair take finer bins than its unsmoothed cells would.
                finer = self.settings.tune and not any(side.parts for side, _ in found.sides)
                term = self.selection.rebinned(
                    term, min(crossing.RESOLUTIONS[-1], bins * (1 + finer))
                )
            parts += [p.rebuilt(_plain) for p in term.parts or (term,)]
        return Cross(parts=tuple(parts), l2=float(f"{found.ridge:.3g}"))

    def _change_terms(self, terms: list[Term]) -> None:
        """New terms need new blocks. The old terms keep their coefficients."""
        old, loader = self.prepared.columns, self.prepared.loader
        for token in (loader.token, loader.cached_as):
            self.runner.forget(token)
        self.selection.terms = terms
        with progress.reporting_to(progress.Listener()):
            self.prepared = self._encoded()
        spans = {term.name: span for term, _, span in old}
        guess = np.zeros((len(self.guess), self.prepared.columns.width))
        guess[:, 0] = self.guess[:, 0]
        for term, _, span in self.prepared.columns:
            if term.name in spans:
                guess[:, span] = self.guess[:, spans[term.name]]
        self.guess = guess


def _plain(term: Term) -> Term:
    return term.unpenalised().but(alias=None, **({"ref": None} if term.reference else {}))


def _with_strengths(term: Term, strengths: list[float]) -> Term:
    smooth = iter(strengths[1:])
    if not axes_of(term):
        return term.but(l2=strengths[0])
    return term.rebuilt(
        lambda part: part.but(smooth=next(smooth)) if isinstance(part, Bin) else part
    ).but(l2=strengths[0])
