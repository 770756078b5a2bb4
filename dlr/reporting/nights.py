"""Plain-text summaries of nightly runs."""

from __future__ import annotations

from typing import Any

from dlr.errors import printable
from dlr.reporting.text import grid, metrics_summary
from dlr.syntax import shortened


def night_summary(result: dict[str, Any]) -> str:
    serving = (
        f"the current model is {result['current']}"
        if result["current"]
        else "there is no current model"
    )
    lines = [f"{result['date']}: {result['status']}; {serving}"]
    if result["status"] != "unchanged" and (fit := result.get("fit")):
        days = result["fitted_days"]
        lines.append(
            f"Fitted {fit['rows']:,} rows of {len(days)} days ({days[0]} to {days[-1]}) in "
            f"{fit['passes']} passes"
        )
        if figures := result["metrics"].get("candidate"):
            lines += ["", metrics_summary(figures)]
    return "\n".join(lines)


def history_summary(history: dict[str, Any]) -> str:
    if not history["runs"]:
        return "No runs yet"
    rows = [
        (
            "*" * run["current"],
            run["version"],
            "forced" if run["forced"] and run["status"] == "promoted" else run["status"],
            *(run[name] for name in ("rows", "holdout_loss", "auc")),
            f"{run['seconds']:.1f}",
        )
        for run in history["runs"]
    ]
    header, *lines = grid(
        ("", "version", "status", "rows", "holdout loss", "AUC", "seconds"), rows, left=3
    ).split("\n")
    reasons = (
        shortened(printable(run["reasons"][0]), 100) if run["reasons"] else ""
        for run in history["runs"]
    )
    lines = [f"{line}  {reason}".rstrip() for line, reason in zip(lines, reasons, strict=True)]
    footer = ["", "* is the current model" + (", held by a rollback" if history["held"] else "")]
    if history["refused_days"]:
        footer.append(f"Refused days: {', '.join(history['refused_days'][-20:])}")
    return "\n".join([header, *lines, *footer])
