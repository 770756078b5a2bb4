"""A fitted model, as plain data."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dlr.arrays import Floats
from dlr.features.columns import Columns
from dlr.features.target import Target
from dlr.features.values import unquote
from dlr.glm import inference
from dlr.glm.family import Family


@dataclass(frozen=True)
class TermFacts:
    name: str
    treatment: str
    importance: float  # the standard deviation of what it adds to the margin
    chi2: float | None = None  # its Wald test
    df: int | None = None
    p: float | None = None


@dataclass(frozen=True)
class Facts:
    """How the fit went. It holds no time and no path, so equal runs give equal files."""

    rows: int
    skipped_rows: int
    columns: int
    solver: str
    passes: int
    converged: bool
    outcome: str
    objective: float
    deviance: float
    null_deviance: float
    aic: float | None
    bic: float | None
    dispersion: float | None
    df_residual: float
    standard_errors: str | None  # their kind
    terms: list[TermFacts]
    left_out: dict[str, str]
    notes: list[str]
    history: list[tuple[float, float, float]]  # pass, objective, relative gap
    weight: float = 1.0  # the objective's divisor
    fingerprint: dict[str, Any] = field(default_factory=dict)
    column_types: dict[str, str] = field(default_factory=dict)  # as Arrow names them
    metrics: dict[str, Any] = field(default_factory=dict)  # its label says on which rows
    tuned: dict[str, Any] | None = None  # plain options that give the same model


@dataclass(frozen=True, eq=False)
class Fitted:
    columns: Columns
    target: Target
    family: Family
    coef: Floats  # (K, columns), in the data's units; NaN where aliased
    se: Floats | None  # NaN where there is none
    counts: Floats  # training rows in each column
    settings: dict[str, Any]
    facts: Facts
    target_kind: str = "text"
    threshold: float = 0.5
    favour: tuple[float, ...] = ()  # each class's factor when a label is chosen among several

    @cached_property
    def effects(self) -> Floats:
        """(K, slots) for scoring: the intercept suits centred numbers, and no value is NaN."""
        columns = self.columns
        effects = np.zeros((len(self.coef), columns.slots))
        effects[:, : columns.width] = np.nan_to_num(self.coef)
        for number, (term, _, span) in enumerate(columns):
            if not term.one_hot:
                continue
            empty = np.isnan(self.coef[:, span]) & (self.counts[span] == 0)
            known = np.maximum((~empty).sum(axis=1), 1)
            effects[:, columns.width + number] = unseen = effects[:, span].sum(axis=1) / known
            np.copyto(effects[:, span], unseen[:, None], where=empty)
        for number, means in columns.centres.items():
            effects[:, 0] += (effects[:, columns.span(number)][:, : len(means)] * means).sum(axis=1)
        return effects

    @cached_property
    def texts(self) -> list[str]:
        """The columns that were text in training."""
        return [name for name, type_ in self.facts.column_types.items() if type_ == "string"]

    @cached_property
    def level_types(self) -> dict[str, str]:
        """The training types of the columns whose exact values choose a bin or a level."""
        parts = (part for term in self.columns.terms for part in term.walk())
        names = {part.column for part in parts if part.function in ("bin", "cat")}
        return {name: type_ for name, type_ in self.facts.column_types.items() if name in names}

    @cached_property
    def single_codes(self) -> dict[int, dict[tuple[str, float], float]]:
        """By term: special codes such as -99.9, under their column and their value in float32."""
        return {
            number: codes
            for number, term in enumerate(self.columns.terms)
            if (
                codes := {
                    (part.column, float(np.float32(code))): code
                    for part in term.walk()
                    if self.level_types.get(part.column) == "float"
                    for code in getattr(part, "special", ())
                }
            )
        }

    @property
    def t_freedom(self) -> float | None:
        """Of Student's t, where tests use it."""
        estimated = self.family.has_dispersion and self.facts.standard_errors != "robust"
        return self.facts.df_residual if estimated else None

    @cached_property
    def class_values(self) -> pa.Array:
        """The classes, as the kind of value that the target held."""
        names = pa.array(map(unquote, self.target.classes), pa.string())
        if self.target_kind == "a boolean":
            return names.cast(pa.bool_())
        if self.target_kind == "a number":
            whole = pc.all(pc.match_substring_regex(names, r"^-?\d{1,18}$")).as_py()
            return names.cast(pa.int64() if whole else pa.float64())
        return names

    def table(self) -> pa.Table:
        """The coefficient table: each margin's columns in turn."""
        names = self.columns.table()
        tables = []
        for prefix in self.family.margin_names(self.target.classes):
            named = (
                pc.binary_join_element_wise(prefix, names["name"], "") if prefix else names["name"]
            )
            tables.append(names.set_column(0, "name", named))
        table = pa.concat_tables(tables)
        numbers: dict[str, Floats | None] = {"coef": self.coef, "se": self.se, "z": None, "p": None}
        if self.se is not None:
            with np.errstate(all="ignore"):
                numbers["z"] = z = self.coef / self.se
            numbers["p"] = inference.two_sided_p(z, self.t_freedom)
        for name, values in numbers.items():
            table = table.append_column(name, nullable(values, len(table)))
        return table.append_column(
            "count", pa.array(np.tile(self.counts, len(self.coef)).astype(np.int64))
        )

    def table_with_intervals(self, level: float = 0.95) -> pa.Table:
        """With confidence limits and, where the link gives them a meaning, exp() of all three."""
        table = self.table()
        reach = (
            np.nan if self.se is None else self.se * inference.critical_value(level, self.t_freedom)
        )
        added = {"lower": self.coef - reach, "upper": self.coef + reach}
        if self.family.link.ratio:
            with np.errstate(over="ignore"):
                added["ratio"] = np.exp(self.coef)
                added |= {f"ratio_{side}": np.exp(added[side]) for side in ("lower", "upper")}
        for name, values in added.items():
            table = table.append_column(name, nullable(values, len(table)))
        return table

    @property
    def warning(self) -> str | None:
        if self.facts.converged:
            return None
        return f"the model's fit did not converge ({self.facts.outcome}); don't rely on it"


def nullable(values: Floats | None, size: int) -> pa.Array:
    if values is None:
        return pa.nulls(size, pa.float64())
    return pa.array(values.ravel(), mask=np.isnan(values.ravel()))
