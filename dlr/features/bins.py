"""bin(): a number as one-hot intervals."""

from __future__ import annotations

import bisect
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa

from dlr.arrays import Floats, Ints
from dlr.blocks.parts import code_type
from dlr.data.fragments import Batch
from dlr.errors import InputError, counted
from dlr.features import edges as choose
from dlr.features import kernels
from dlr.features.numbers import Num, row_number
from dlr.features.term import Coded, Row, Term
from dlr.features.values import MISSING, number_text, numbers
from dlr.features.vocabulary import Labels, Vocabulary
from dlr.settings import FRACTION, MAX_BINS, STRENGTH, Kind, Settings, choice, number, whole

_FINITE = number("", lambda x: True)


def _distinct_numbers(value: Any) -> tuple[float, ...]:
    if not isinstance(value, list | tuple) or len(value) >= MAX_BINS:
        raise ValueError(value)
    return tuple(sorted({_FINITE.parse(item) for item in value}))


def _rising_numbers(value: Any) -> tuple[float, ...]:
    parsed = _distinct_numbers(value)
    if list(parsed) != list(value):
        raise ValueError(value)
    return parsed


@dataclass(frozen=True, kw_only=True)
class Bin(Term):
    function = "bin"
    positional = ("bins",)
    options: ClassVar[dict[str, Kind]] = Term.options | {
        "bins": whole(2, MAX_BINS),
        "method": choice("quantile", "uniform", "tree"),
        "edges": Kind("", f"a list of under {MAX_BINS:,} rising numbers", _rising_numbers),
        "special": Kind("", f"a list of under {MAX_BINS:,} numbers", _distinct_numbers),
        "min_share": FRACTION,
        "monotone": choice("up", "down"),
        "smooth": STRENGTH,
    }
    accepts = Num.accepts
    pools = False

    bins: int | None = None
    method: str | None = None
    edges: tuple[float, ...] | None = None  # None until they are learnt
    special: tuple[float, ...] = ()
    min_share: float | None = None
    monotone: str | None = None
    smooth: float | None = None

    @property
    def usual_name(self) -> str:
        return self.column

    @property
    def is_learnt(self) -> bool:
        return self.edges is not None and self.min_share is None

    @property
    def intervals(self) -> int:
        return len(self.edges or ()) + 1

    def resolved(self, type_of: Callable[[str], pa.DataType], settings: Settings) -> Term:
        super().resolved(type_of, settings)
        if self.edges is None:
            usual = "uniform" if settings.binning == "uniform" else "quantile"
            return self.but(bins=self.bins or settings.bins, method=self.method or usual)
        if self.bins or self.method:
            raise InputError(f"bin({self.column}): give edges, or a number of bins and a method")
        return self

    def learnt(self, sample: Floats, weights: Floats | None) -> Bin:
        """The term with its edges, from a sample of its column."""
        values, mass = choose.distinct(sample, weights)
        total = len(sample) if weights is None else weights.sum()
        ordinary = ~np.isin(values, self._special_as(sample.dtype))
        values, mass = values[ordinary], mass[ordinary]
        if self.edges is not None:
            edges = list(self.edges)
        elif self.method == "uniform":
            edges = choose.uniform_edges(values, self.bins or 1)
        else:
            edges = choose.edges_at(values, choose.quantile_cuts(mass, self.bins or 1))
        if self.min_share:
            edges = choose.merge_small(edges, values, mass, self.min_share * total)
        return self.but(edges=tuple(edges), bins=None, method=None, min_share=None)

    @cached_property
    def names(self) -> list[str]:
        """Labels by code: the intervals, the special values, and missing."""
        ends = ["-inf", *map(number_text, self.edges or ()), "inf"]
        spans = [f"{'(' if a == '-inf' else '['}{a}, {b})" for a, b in pairwise(ends)]
        return [*spans, *map(number_text, self.special), MISSING]

    @cached_property
    def _keys(self) -> pa.Array:
        return pa.array(self.names)

    def coded(self, batch: Batch) -> Coded:
        values = numbers(batch, self.column)
        codes = np.empty(len(values), code_type(len(self.names)))
        kernels.count_edges(values, *self._guide, len(self.names) - 1, codes)
        for code, value in enumerate(self._special_as(values.dtype), self.intervals):
            codes[values == value] = code
        return Coded(codes, self._keys)

    @cached_property
    def _guide(self) -> tuple[Floats, float, Ints]:
        edges = np.array([*(self.edges or ()), math.nan])
        middle = float(edges[len(edges) // 2 - 1]) if self.edges else 0.0
        guide = np.zeros(2**kernels.CELL_BITS + 1, np.uint16)
        kernels.guide_to(edges[:-1], middle, guide)
        return edges, middle, guide

    def _special_as(self, dtype: np.dtype[Any]) -> Floats:
        """A code such as -99.9 is meant as the column would store it."""
        return np.array(self.special, dtype)

    def key(self, row: Row) -> str:
        value = row_number(row, self.column)
        if value in self.special:
            return self.names[self.intervals + self.special.index(value)]
        return MISSING if math.isnan(value) else self.names[bisect.bisect(self.edges or (), value)]

    def vocabulary(self, seen: pa.Array) -> Vocabulary:
        """Every interval stays, so that they cover the line; other bins only if they have rows."""
        others = set(seen.to_pylist())
        extra = [name for name in self.names[self.intervals :] if name in others]
        return Labels(pa.array(self.names[: self.intervals] + extra))

    def order(self, labels: pa.Array) -> Ints:
        return np.argsort(Labels(self._keys).find(labels))

    def treatment(self, levels: int) -> str:
        return (
            counted(levels, "bin")
            + {None: "", "up": ", rising", "down": ", falling"}[self.monotone]
        )
