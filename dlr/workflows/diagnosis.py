"""What a user should know about a fit, in plain words."""

from __future__ import annotations

import shlex
from collections import defaultdict
from functools import partial

import numpy as np

from dlr.arrays import Floats, Mask
from dlr.errors import counted, listed
from dlr.features.target import Target
from dlr.glm.objective import Objective
from dlr.glm.sums import probe_sums
from dlr.model.fitted import TermFacts
from dlr.solvers.stopping import Fit, Outcome
from dlr.workflows.prepare import Prepared

_LEAK_LEFT = 0.2  # of the null deviance: honest classifiers seldom leave less
_LEAK_LEAD = 1.5  # of the strongest term over the next
_LEAK_ROWS = 100


def importance(prepared: Prepared, objective: Objective, coef: Floats) -> list[float]:
    """The standard deviation of what each term adds to the margin. Numbers have unit variance."""
    shares, values = prepared.counts[1] / prepared.counts[1, 0], []
    for number, (term, _, span) in enumerate(prepared.columns):
        effects, share = objective.shaped(coef)[:, span], shares[span]
        if term.one_hot:
            variance = (effects - (effects @ share)[:, None]) ** 2 @ share
        else:
            spread = np.abs(share * (1 - share))
            if number in prepared.summary.numbers:
                squares = prepared.summary.numbers[number].squares
                spread[: len(squares)] = squares > 0
            variance = effects**2 @ spread
        values.append(float(np.sqrt(variance.mean())))
    return values


def column_names(prepared: Prepared, which: Mask) -> list[str]:
    return list(prepared.columns.table()["name"].filter(which).to_pylist())


def skipped_note(target: Target, rows: int) -> str:
    others = "".join(f', or 0 in "{name}"' for name in (target.weight, target.trials) if name)
    return f'skipped {counted(rows, "row")} with no value of "{target.column}"{others}'


def data_notes(prepared: Prepared) -> list[str]:
    summary, target = prepared.summary, prepared.target
    notes = [f'left out "{column}": {why}' for column, why in prepared.left_out.items()]
    if summary.skipped:
        notes.append(skipped_note(target, summary.skipped))
    if summary.unsampled:
        notes.append(f"sampling left out {summary.unsampled:,} negative rows")
    return notes + prepared.notes


def outcome_notes(prepared: Prepared, objective: Objective, fit: Fit, solver: str) -> list[str]:
    if fit.outcome is Outcome.SEPARATED:
        step = np.abs(objective.shaped(fit.step)).max(axis=0)
        step[0] *= len(step) == 1
        names = column_names(prepared, step >= 0.1 * step.max())
        return [
            f"separation: {listed(names)} can predict some rows perfectly, so no finite "
            "coefficients are best; add a penalty such as --l2 1, or merge or drop the level"
        ]
    if fit.outcome is Outcome.OUT_OF_PASSES:
        faster = ", or use --solver auto" if solver in ("sgd", "gd") else ""
        return [f"did not converge in {objective.passes:.0f} passes; raise --max-passes{faster}"]
    if fit.outcome is Outcome.STALLED:
        return [
            "did not converge: no step lowers the objective, so the optimum may lie on the edge "
            "of what the link allows; try the family's usual link, or a stronger penalty"
        ]
    return []


def alias_notes(prepared: Prepared, aliased: Mask) -> list[str]:
    empty = prepared.counts[0] == 0
    kinds = {
        "aliased, since earlier columns determine them": aliased.any(axis=0) & ~empty,
        "without rows": aliased.any(axis=0) & empty,
    }
    return [
        f"columns {why}, have no coefficient: {listed(column_names(prepared, which), 10)}"
        for why, which in kinds.items()
        if which.any()
    ]


def leak_notes(
    prepared: Prepared, terms: list[TermFacts], deviance: float, null_deviance: float
) -> list[str]:
    left = deviance / null_deviance if null_deviance else 1
    if not prepared.target.classes or left > _LEAK_LEFT or prepared.summary.rows < _LEAK_ROWS:
        return []
    ranked = sorted(zip(terms, prepared.columns.terms, strict=True), key=lambda t: -t[0].importance)
    suspects = [
        term for facts, term in ranked if _LEAK_LEAD * facts.importance > ranked[0][0].importance
    ]
    if not 0 < len(suspects) <= 3:
        return []
    excluded = " ".join(f"--exclude {shlex.quote(c)}" for term in suspects for c in term.columns)
    return [
        f"likely leak: {listed(term.name for term in suspects)} all but gives the target away; if "
        f"that is not known when you predict, add {excluded}"
    ]


def copy_notes(prepared: Prepared, objective: Objective, terms: list[TermFacts]) -> list[str]:
    """Copies end up equally important. Only then is a pass spent on comparing their columns."""
    order = sorted(range(len(terms)), key=lambda i: terms[i].importance)
    sizes = [len(vocabulary) for vocabulary in prepared.columns.vocabularies]
    alike = (
        sizes[a] == sizes[b] and terms[a].importance > (1 - 1e-4) * terms[b].importance
        for i, a in enumerate(order)
        for b in order[i + 1 : i + 4]
    )
    if not any(alike):
        return []
    (probes,) = prepared.over_blocks(partial(probe_sums, objective.layout.width)).arrays
    groups = defaultdict(list)
    for term, _, span in prepared.columns:
        own = np.sort(np.abs(probes[0, span] / objective.layout.scale[span]))
        if own[-1] > 0:
            groups[own.astype(np.float32).tobytes()].append(term.name)
    return [
        f"{listed(names, 20)} are copies of one another, and share one effect; keep one"
        for names in groups.values()
        if len(names) > 1
    ]
