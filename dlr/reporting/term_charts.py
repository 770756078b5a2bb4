"""For each term: its effects with confidence bands, over its counts and observed rates."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from dlr.arrays import Floats, Ints
from dlr.features.bins import Bin
from dlr.features.tally import commonest
from dlr.features.values import MISSING
from dlr.model.fitted import Fitted
from dlr.reporting.charts import Chart, span_of
from dlr.workflows.levels import STEPS, Levels, step_values

MOST_CLASSES = 8  # that have colours of their own
_MOST_LEVELS = 40
_MOST_BINS = 160
_Z = 1.959964
_WIDTH = 860


@dataclass(frozen=True)
class Shown:
    labels: list[str]
    effects: Floats  # (K, levels)
    errors: Floats  # of the first margin
    sums: Floats  # weight, and weight times the target and the prediction
    ordered: int  # how many of the levels lie along a line
    hidden: int = 0


def term_charts(model: Fitted, term: int, levels: Levels) -> tuple[list[Chart], int]:
    """The charts, and how many levels they leave out."""
    shown = (
        _number(model, term, levels)
        if term in model.columns.centres
        else _levels(model, term, levels)
    )
    name, size = model.columns.terms[term].name, len(shown.labels)
    x, span = np.arange(size), (-0.6, size - 0.4)
    effects, single = shown.effects[:MOST_CLASSES], len(shown.effects) == 1
    lows, highs = effects[0] - _Z * shown.errors, effects[0] + _Z * shown.errors
    reach = span_of(effects, [0], pad=0.6)  # so that one wide band can't flatten the rest
    seen = np.clip([lows, highs], *reach) if single else []
    top = Chart(
        f"Effects of {name}",
        "",
        "effect on the margin",
        span,
        span_of(effects, seen, [0]),
        _WIDTH,
        160,
        8,
        [],
    )
    top.line(span, (0, 0), "guide")
    line, rest = slice(shown.ordered), slice(shown.ordered, None)
    if single:
        top.band(x[line], lows[line], highs[line]).sticks(
            x[rest], lows[rest], highs[rest], "whisker", 3
        )
    for k, (values, prefix) in enumerate(
        zip(effects, model.family.margin_names(model.target.classes), strict=False)
    ):
        top.line(x[line], values[line], f"c{k}").dots(x, values, f"c{k}", prefix[:-1] or None)
    weight, thickness = shown.sums[0], min(30, 0.8 * (_WIDTH - 70) / size)
    room = 16 + round(4.2 * min(22, max(map(len, shown.labels))))
    counts = Chart(
        f"Rows of {name}",
        "",
        "rows",
        span,
        span_of(weight, [0]),
        _WIDTH,
        70 + room,
        room,
        shown.labels,
    )
    counts.sticks(x, 0 * weight, weight, "bar", thickness)
    if not single:
        return [top, counts], shown.hidden
    actual, predicted = np.divide(
        shown.sums[1:3], weight, out=np.full((2, size), np.nan), where=weight > 0
    )
    word = "rate" if model.family.name == "binomial" else "mean"
    rates = Chart(
        f"Observed {word} by {name}", "", word, span, span_of(actual, predicted), _WIDTH, 110, 8, []
    )
    rates.line(x[line], predicted[line]).dots(x, predicted, "c0", "predicted").dots(
        x, actual, "c1", "observed"
    )
    return [top, rates, counts], shown.hidden


def _errors(model: Fitted, columns: Ints, curvature: Floats) -> Floats:
    """Without stored standard errors: each level's own curvature, as if the rest were known."""
    if model.se is not None:
        return np.where(model.coef[0, columns] == 0, 0.0, model.se[0, columns])  # a reference
    with np.errstate(divide="ignore"):
        return np.sqrt((model.facts.dispersion or 1) / curvature)


def _levels(model: Fitted, term: int, levels: Levels) -> Shown:
    definition, span = model.columns.terms[term], model.columns.span(term)
    size = span.stop - span.start
    if isinstance(definition, Bin):
        lined = np.arange(0, definition.intervals, -(-definition.intervals // _MOST_BINS))
        chosen, ordered = (
            np.concatenate([lined, np.arange(definition.intervals, size)[-_MOST_LEVELS:]]),
            len(lined),
        )
    else:
        chosen, ordered = commonest(model.counts[span], _MOST_LEVELS), 0
        if (filled := model.counts[span][chosen] > 0).any():  # a hash can have empty buckets
            chosen = chosen[filled]
        if definition.function == "cat" and getattr(definition, "holds", "") == "text":
            chosen = chosen[np.argsort(model.effects[0, span][chosen], kind="stable")]
    labels = model.columns.vocabularies[term].labels.take(chosen).to_pylist()
    columns = span.start + chosen
    sums = levels.slots[:, columns]
    usual = levels.slots[3, 0] / levels.rows  # curvature of a row
    each = np.where(
        sums[0] > 0, sums[3] / np.maximum(sums[0], 1e-300) * levels.slots[0, 0] / levels.rows, usual
    )
    ridge = model.settings["l2"] if definition.l2 is None else definition.l2
    errors = _errors(model, columns, each * model.counts[columns] + ridge)
    return Shown(labels, model.effects[:, columns], errors, sums, ordered, size - len(chosen))


def _number(model: Fitted, term: int, levels: Levels) -> Shown:
    """A plain number, in steps across its range."""
    span, sums = model.columns.span(term), levels.steps[term]
    used = np.flatnonzero(sums[0, :STEPS])
    steps = np.arange(used.min(), used.max() + 1) if len(used) else np.arange(STEPS)
    values = step_values(model, term)
    distance = values[steps] - model.columns.centres[term][0]
    curvature = sums[3, steps] @ distance**2 * model.facts.rows / levels.rows
    errors = np.abs(distance) * np.nan_to_num(
        _errors(model, np.array([span.start]), np.array([curvature])), posinf=np.nan
    )
    digits = int(np.clip(2 + math.log10(np.abs(values).max() / (values[1] - values[0])), 3, 12))
    labels = [f"{value:.{digits}g}" for value in values[steps]]
    effects = model.effects[:, span.start, None] * distance
    if sums[0, STEPS]:
        missing = model.effects[:, span.start + 1 : span.stop].sum(axis=1, keepdims=True)
        effects, errors = np.hstack([effects, missing]), np.append(errors, np.nan)
        return Shown([*labels, MISSING], effects, errors, sums[:, [*steps, STEPS]], len(steps))
    return Shown(labels, effects, errors, sums[:, steps], len(steps))
