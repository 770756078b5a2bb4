"""`dlr export`: a model as text for other systems."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from dlr import settings
from dlr.data.output import spreadsheet_safe
from dlr.errors import InputError
from dlr.model.fitted import Fitted, nullable
from dlr.reporting.scorecard import Scale, scorecard
from dlr.settings import POSITIVE, checked, flag

_SCALE = {
    "base_score": settings.number("a number", lambda _: True),
    "base_odds": POSITIVE,
    "pdo": POSITIVE,
}


def export(
    model: Fitted,
    to: str,
    dialect: str | None,
    table: str | None,
    keep: Sequence[str],
    points: bool,
    **scaling: Any,
) -> str:
    checked("--to", settings.choice("sql", "scorecard", "csv"), to)
    given = {
        k: checked(flag(k), _SCALE[k], value) for k, value in scaling.items() if value is not None
    }
    if to != "sql" and (dialect or table or keep):
        raise InputError("--dialect, --table and --keep need --to sql")
    if (given or points) and to != "scorecard" and not (to == "sql" and points):
        raise InputError("points and their scale need --to scorecard, or --to sql with --points")
    if to == "sql":
        from dlr.reporting.sql import to_sql

        keep = checked("--keep", settings.texts("COL"), keep)
        return to_sql(
            model, dialect or "duckdb", table or "data", keep, Scale(**given) if points else None
        )
    return _csv(scorecard(model, Scale(**given)) if to == "scorecard" else _coefficients(model))


def _coefficients(model: Fitted) -> pa.Table:
    """With, in each row, its term's effect for a level that is not listed."""
    unseen = np.full(model.coef.shape, np.nan)
    for number, (_, _, span) in enumerate(model.columns):
        if number not in model.columns.centres:
            unseen[:, span] = model.effects[:, [model.columns.unseen(number)]]
    return model.table().append_column("unseen", nullable(unseen, unseen.size))


def _csv(table: pa.Table) -> str:
    from pyarrow import csv

    sink = pa.BufferOutputStream()
    csv.write_csv(spreadsheet_safe(table), sink)
    return str(sink.getvalue().to_pybytes().decode())
