"""Plain-text summaries of a model and of its metrics."""

from __future__ import annotations

import json
import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from dlr.errors import counted, printable
from dlr.features.tally import commonest
from dlr.model.fitted import Fitted

_LISTED_TERMS = 40
_STARS = ((0.001, "***"), (0.01, "**"), (0.05, "*"), (0.1, "."))
_METRICS = {
    "log_loss": "log loss",
    "auc": "ROC AUC",
    "gini": "Gini",
    "average_precision": "average precision",
    "ks": "KS",
    "brier": "Brier score",
    "accuracy": "accuracy",
    "precision": "precision",
    "recall": "recall",
    "f1": "F1",
    "mean_deviance": "mean deviance",
    "rmse": "RMSE",
    "mae": "MAE",
    "r2": "R²",
    "mean_actual": "mean actual",
    "mean_predicted": "mean predicted",
}


def grid(header: Sequence[str], rows: Iterable[Sequence[Any]], left: int = 1) -> str:
    """The first `left` columns are text, and the others are set to the right."""
    cells = [[printable(number(cell)) for cell in row] for row in (header, *rows) if row]
    widths = [max(len(row[i]) for row in cells) for i in range(len(cells[0]))]
    sides = [str.ljust if i < left else str.rjust for i in range(len(widths))]
    lines = (
        "  ".join(s(c, w) for s, c, w in zip(sides, row, widths, strict=True)) for row in cells
    )
    return "\n".join(f"  {line}".rstrip() for line in lines)


def number(value: Any, digits: int = 4) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    if isinstance(value, int) or (1e4 <= abs(value) < 1e15):
        return f"{value:,.0f}"
    return f"{value:.{digits}f}" if 0.01 <= abs(value) < 1e4 or not value else f"{value:.{digits}g}"


def p_value(p: float | None) -> str:
    return "" if p is None else "<2e-16" if p < 2e-16 else f"{p:.3g}"


def title(model: Fitted) -> str:
    target, family = model.target, model.family
    if len(model.coef) > 1 or target.family == "multinomial":
        return f"{target.column}: {len(target.classes)} classes ({family.name})"
    what = (
        f"{target.column} = {target.classes[1]} (the positive class)"
        if target.classes
        else target.column
    )
    return f"{what}: {family.name} family, {family.link_name} link"


def _heading(model: Fitted) -> str:
    facts = model.facts
    ending = "Converged" if facts.converged else f"NOT CONVERGED ({facts.outcome})"
    return (
        f"Model of {printable(title(model))}\n"
        f"{facts.rows:,} rows, {counted(len(facts.terms), 'term')}, "
        f"{counted(facts.columns, 'column')}\n"
        f"{ending} after {facts.passes:,} passes of {facts.solver}; objective {facts.objective:.6g}"
    )


def _terms(model: Fitted) -> str:
    facts = model.facts
    ranked = sorted(facts.terms, key=lambda term: -term.importance)
    header = ["term", "treated as", "importance"]
    rows: list[list[Any]] = [
        [t.name, t.treatment, f"{t.importance:.3f}"] for t in ranked[:_LISTED_TERMS]
    ]
    if facts.standard_errors:
        header += ["Wald χ²", "df", "P(>χ²)"]
        for row, term in zip(rows, ranked, strict=False):
            row += [None if term.chi2 is None else f"{term.chi2:,.2f}", term.df, p_value(term.p)]
    more = f"\n  and {len(ranked) - len(rows):,} weaker terms" if len(ranked) > len(rows) else ""
    return f"Terms, strongest first\n{grid(header, rows, left=2)}{more}" if rows else ""


def _stored_metrics(model: Fitted) -> str:
    return metrics_summary(model.facts.metrics) if model.facts.metrics else ""


def _tuned(model: Fitted) -> str:
    """As TOML, whose literal strings need no escapes unless a term holds an apostrophe."""
    if not model.facts.tuned:
        return ""
    terms = model.facts.tuned["features"]
    lines = (f"'{t}'" if "'" not in t and t.isprintable() else json.dumps(t) for t in terms)
    listing = "".join(f"    {line},\n" for line in lines)
    return f"For the same model without tuning, as in a job file:\nfeatures = [\n{listing}]"


def training_summary(model: Fitted) -> str:
    return "\n\n".join(
        filter(None, [_heading(model), _terms(model), _stored_metrics(model), _tuned(model)])
    )


def model_summary(model: Fitted, most: int | None = 200) -> str:
    """Laid out like R's summary(glm). Of a long table, the `most` coefficients that weigh most."""
    facts = model.facts
    lines = [f"Null deviance {number(facts.null_deviance)}"]
    freedom = f"{facts.df_residual:,.10g} degrees of freedom"
    lines += [f"Residual deviance {number(facts.deviance)} on {freedom}"]
    if facts.aic is not None:
        lines += [f"AIC {number(facts.aic)}, BIC {number(facts.bic)}"]
    if model.family.has_dispersion:
        lines += [f"Dispersion {number(facts.dispersion)}"]
    if model.target.classes and len(model.coef) == 1:
        lines += [f"Threshold {model.threshold:.6g}"]
    parts = [
        _heading(model),
        _coefficients(model, most),
        _terms(model),
        "\n".join(lines),
        _stored_metrics(model),
        _tuned(model),
    ]
    return "\n\n".join(filter(None, parts))


def _coefficients(model: Fitted, most: int | None) -> str:
    table, facts = model.table_with_intervals(), model.facts
    title_ = "Coefficients"
    if facts.standard_errors:
        approximate = any("approximate" in note for note in facts.notes)
        title_ += f", with {'approximate ' * approximate}{facts.standard_errors} standard errors"
    if most is not None and len(table) > most:
        weights = np.nan_to_num(np.abs(model.coef) * np.sqrt(model.counts))
        for term in model.columns.centres:  # a slope's size depends on its units
            weights[:, model.columns.starts[term]] = facts.terms[term].importance * math.sqrt(
                facts.rows
            )
        weights[:, 0] = np.inf
        title_ += f" (the {most:,} strongest of {len(table):,}; --all lists every one)"
        table = table.take(commonest(weights.ravel(), most))
    statistic, ratio = "t" if model.t_freedom else "z", model.family.link.ratio
    header = ["", "estimate"]
    if facts.standard_errors:
        header += ["std. error", statistic, f"P(>|{statistic}|)", "", "2.5%", "97.5%"]
    header += [ratio, "rows"] if ratio else ["rows"]
    rows = []
    for row in table.to_pylist():
        cells = [row["name"], "aliased" if row["coef"] is None else number(row["coef"], 6)]
        if facts.standard_errors:
            stars = next(
                (mark for level, mark in _STARS if row["p"] is not None and row["p"] < level), ""
            )
            z = None if row["z"] is None else f"{row['z']:.3f}"
            se = "reference" if row["se"] is None and row["coef"] == 0 else number(row["se"], 6)
            cells += [se, z, p_value(row["p"]), stars.ljust(3), row["lower"], row["upper"]]
        rows.append(cells + ([row["ratio"]] if ratio else []) + [row["count"]])
    return f"{title_}\n{grid(header, rows)}"


def metrics_in(result: dict[str, Any]) -> dict[str, str]:
    """The figures to show, each with its name."""
    implied = "mean_deviance" if "log_loss" in result else ""
    return {key: name for key, name in _METRICS.items() if key in result and key != implied}


def metrics_summary(result: dict[str, Any]) -> str:
    shown = metrics_in(result)
    heading = f"Metrics ({result['label']})" if result.get("label") else "Metrics"
    parts = [
        f"{heading} on {result['rows']:,} rows\n"
        + grid((), [(n, result[k]) for k, n in shown.items()])
    ]
    if "threshold" in result:
        cell = {key: count(value) for key, value in result["confusion"].items()}
        rows = [
            ("actually negative", cell["tn"], cell["fp"]),
            ("actually positive", cell["fn"], cell["tp"]),
        ]
        parts.append(
            f"At threshold {result['threshold']:.4g}\n"
            + grid(("", "called negative", "called positive"), rows)
        )
    if "classes" in result:
        keys = ("precision", "recall", "f1", "auc", "average_precision")
        each = [
            (name, count(c["weight"]), *(c[key] for key in keys))
            for name, c in result["classes"].items()
        ]
        parts.append(grid(("class", "weight", *(_METRICS[key] for key in keys)), each))
    if "segments" in result:
        chosen = [key for key in shown if key not in ("gini", "brier", "precision", "recall", "f1")]
        segments = [
            (name, s["rows"], *(s[key] for key in chosen)) for name, s in result["segments"].items()
        ]
        parts.append(grid((result["by"], "rows", *(shown[key] for key in chosen)), segments))
    return "\n\n".join(parts)


def count(weight: float) -> float:
    return round(weight) if abs(weight - round(weight)) < 1e-6 else weight
