"""Short ways to build SQLGlot nodes."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from sqlglot import exp

Sql = Any  # a SQLGlot expression


def real(value: float) -> Sql:
    """With an exponent, which databases read as a float where they would read a decimal."""
    if math.isinf(value):
        return exp.cast(exp.Literal.string("-Infinity" if value < 0 else "Infinity"), "double")
    literal = exp.Literal.number(np.format_float_scientific(abs(value), trim="0"))
    return exp.Paren(this=exp.Neg(this=literal)) if value < 0 else literal


def name(text: str, table: str | None = None) -> Sql:
    return exp.column(text, table, quoted=True)


def case(branches: Iterable[tuple[Sql, Sql]], default: Sql, subject: Sql = None) -> Sql:
    ifs = [exp.If(this=test, true=value) for test, value in branches]
    return exp.Case(this=subject, ifs=ifs, default=default) if ifs else default


def total(parts: Sequence[Sql]) -> Sql:
    """Balanced, since databases limit how deep an expression goes."""
    if len(parts) == 1:
        return parts[0]
    left, right = total(parts[: len(parts) // 2]), total(parts[len(parts) // 2 :])
    return exp.Add(this=left, expression=exp.Paren(this=right) if len(parts) > 3 else right)


def times(factor: float, value: Sql) -> Sql:
    return exp.Mul(this=real(factor), expression=value)


def is_null(value: Sql) -> Sql:
    return exp.Is(this=value.copy(), expression=exp.Null())


def equal(value: Sql, other: Sql) -> Sql:
    return exp.EQ(this=value.copy(), expression=other)
