"""`dlr report`: one HTML file, with no scripts and nothing to fetch."""

from __future__ import annotations

from typing import Any

import jinja2
import numpy as np

import dlr
from dlr.errors import counted
from dlr.glm import metrics
from dlr.glm.ranking import Ranking
from dlr.model.fitted import Fitted
from dlr.reporting import text
from dlr.reporting.charts import Chart, span_of
from dlr.reporting.term_charts import MOST_CLASSES, term_charts
from dlr.settings import Settings
from dlr.syntax import shortened
from dlr.workflows.evaluate import judged

_CHARTED_TERMS = 40
_LISTED_TERMS = 200
_LISTED_CLASSES = 30
_TOPS = (0.001, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 0.75)  # shares called positive
_UNIT = (0.0, 1.0)


def report(model: Fitted, data: Any, settings: Settings) -> str:
    result, judgement = judged(model, data, settings, with_levels=True)
    assert judgement.levels is not None
    facts, rankings = model.facts, judgement.scores.rankings
    ranked = sorted(range(len(facts.terms)), key=lambda term: -facts.terms[term].importance)
    defaults = Settings().of_model()
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("dlr.reporting", "."),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    templates.filters |= {
        "number": text.number,
        "p": text.p_value,
        "short": shortened,
        "count": text.count,
        "counted": counted,
        "share": lambda value: "–" if value is None else f"{value:.4f}",
    }
    return templates.get_template("report.html").render(
        title=text.title(model),
        model=model,
        facts=facts,
        result=result,
        figures=[(name, result[key]) for key, name in text.metrics_in(result).items()],
        curves=_curves(model, rankings, result),
        thresholds=_thresholds(model, rankings[0], result) if result.get("auc") is not None else [],
        classes=list(result.get("classes", {}).items())[:_LISTED_CLASSES],
        terms=[facts.terms[term] for term in ranked[:_LISTED_TERMS]],
        charted=[
            (facts.terms[t], *term_charts(model, t, judgement.levels), _unseen(model, t))
            for t in ranked[:_CHARTED_TERMS]
        ],
        convergence=_convergence(model),
        options={
            k: v for k, v in model.settings.items() if v != defaults.get(k) or k in ("family", "l2")
        },
        release=dlr.__version__,
    )


def _unseen(model: Fitted, term: int) -> str:
    """The effects of a level that training never saw."""
    if not model.columns.terms[term].pools:
        return ""
    effects = model.effects[:MOST_CLASSES, model.columns.unseen(term)]
    return ", ".join(f"{round(effect, 4) + 0.0:g}" for effect in effects)


def _curves(model: Fitted, rankings: tuple[Ranking, ...], result: dict[str, Any]) -> list[Chart]:
    names = model.target.classes if len(rankings) > 1 else [None]
    each = [
        (f"c{k}", name, r)
        for k, (name, r) in enumerate(zip(names[:MOST_CLASSES], rankings, strict=False))
    ]
    charts = []
    if "log_loss" in result and (sided := [entry for entry in each if entry[2].is_two_sided]):
        roc = Chart("ROC", "false positive rate", "true positive rate", _UNIT, _UNIT).line(
            _UNIT, _UNIT, "guide"
        )
        recall = Chart("Precision and recall", "recall", "precision", _UNIT, _UNIT)
        for style, name, ranking in sided:
            roc.line(*ranking.roc(), style, name)
            precise, caught = ranking.precision_recall()
            recall.line(np.append(0, caught), np.append(precise[0], precise), style)
        charts += [roc, recall]
    slices = [ranking.slices(20) for _, _, ranking in each]
    both = span_of(*(sums[1:] / sums[0] for sums in slices))
    calibration = Chart(
        "Calibration", "predicted, in twentieths of the rows", "observed", both, both
    ).line(both, both, "guide")
    with np.errstate(all="ignore"):
        lifts = [
            np.cumsum(sums[1]) / np.cumsum(sums[0]) / (sums[1].sum() / sums[0].sum())
            for sums in slices
        ]
    lift = Chart(
        "Lift", "share of the rows, highest first", "lift", _UNIT, span_of(lifts, [0, 1])
    ).line(_UNIT, (1, 1), "guide")
    for (style, _, _), (weight, actual, predicted), gain in zip(each, slices, lifts, strict=True):
        calibration.line(predicted / weight, actual / weight, style).dots(
            predicted / weight, actual / weight, style
        )
        lift.line(np.arange(1, 21) / 20, gain, style)
    return [*charts, calibration, lift]


def _thresholds(model: Fitted, ranking: Ranking, result: dict[str, Any]) -> list[dict[str, Any]]:
    called, caught = ranking.running[:2]
    weight, positive = called[-1], caught[-1]
    cells = np.unique(np.searchsorted(called, weight * np.array(_TOPS)))
    means = model.family.mean(ranking.floors[cells - 1][None])
    own = result["confusion"]
    points = [
        (float(t), caught[c], called[c] - caught[c], False)
        for t, c in zip(means, cells, strict=True)
    ]
    points.append((result["threshold"], own["tp"], own["fp"], True))
    return [
        {
            "threshold": threshold,
            "called": (tp + fp) / weight,
            "alarms": fp / (weight - positive),
            "own": is_own,
        }
        | metrics.rates(tp, fp, positive - tp)
        for threshold, tp, fp, is_own in sorted(points, reverse=True)
    ]


def _convergence(model: Fitted) -> Chart | None:
    if not model.facts.history:
        return None
    passes, _, gaps = np.array(model.facts.history, float).T
    powers = np.log10(np.maximum(gaps, 1e-20))
    chart = Chart(
        "Convergence", "pass", "log₁₀ of the estimated gap", span_of(passes, [0]), span_of(powers)
    )
    chart.line(passes, powers)
    return chart.dots(passes, powers) if len(passes) <= 60 else chart
