"""cat() and bag(): a column's own values as levels."""

from __future__ import annotations

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy

from dlr.arrays import Ints
from dlr.data.fragments import Batch
from dlr.data.schema import kind, plain
from dlr.data.spelling import present
from dlr.errors import InputError, counted
from dlr.features.term import Coded, Items, Piece, Row, Term
from dlr.features.values import MISSING, RARE, label, levels, numbers, whole
from dlr.settings import Kind, Settings

SCALARS = ("text", "a number", "a boolean", "a date or time")
_AS_NUMBER = {"false": "0", "true": "1"}
_POINT = re.compile(r"-?\d+\.\d*").fullmatch


def _level(value: Any) -> str:
    if not isinstance(value, str | int | float | bytes | None):
        raise TypeError(value)
    return value if value in (MISSING, RARE) else label(value)


def _groups(value: Any) -> dict[str, tuple[str, ...]]:
    if not all(isinstance(members, list | tuple | set) for members in dict(value).values()):
        raise TypeError(value)
    groups = {_level(name): tuple(sorted(map(_level, some))) for name, some in value.items()}
    members = [member for group in groups.values() for member in set(group)]
    if len(members) > len(set(members)) or RARE in groups:
        raise ValueError(value)
    return groups


@dataclass(frozen=True, kw_only=True)
class Cat(Term):
    function = "cat"
    options: ClassVar[dict[str, Kind]] = Term.options | {
        "ref": Kind("", "a value of the column", _level),
        "groups": Kind("", 'like {"other": [4, 5]}, with each value in one group', _groups),
    }
    accepts = SCALARS

    ref: str | None = None
    groups: dict[str, tuple[str, ...]] | None = None
    holds: str = "text"  # the kind of column that it was trained on

    @property
    def usual_name(self) -> str:
        return self.column

    @property
    def reference(self) -> str | None:
        return self.ref

    @cached_property
    def group_of(self) -> dict[str, str]:
        return {member: name for name, group in (self.groups or {}).items() for member in group}

    def resolved(self, type_of: Callable[[str], pa.DataType], settings: Settings) -> Term:
        super().resolved(type_of, settings)
        return self.but(holds=kind(type_of(self.column)))

    def coded(self, batch: Batch) -> Coded:
        column = self._as_trained(batch)
        codes, keys = levels(column)
        if self.holds in ("a boolean", "a number") and kind(plain(column.type)) != self.holds:
            keys = pa.array(map(self._respelt, keys.to_pylist()), pa.string())
        if self.groups:
            places = pc.index_in(keys, pa.array(list(self.group_of), pa.string()))
            keys = pc.coalesce(
                pa.array(list(self.group_of.values()), pa.string()).take(places), keys
            )
        return Coded(codes, keys)

    def _as_trained(self, batch: Batch) -> Any:
        """Booleans and numbers often come back as 0/1 or as text, after a trip through CSV."""
        column = batch.table[self.column]
        found = kind(plain(column.type))
        if found not in (*SCALARS, "empty"):
            raise InputError(f'{batch.origin(0)}: column "{self.column}" is {found}, not a level')
        with suppress(pa.ArrowInvalid, InputError):  # then its values are simply unseen levels
            if self.holds not in ("text", "empty") and found == "text":
                column = present(column.cast(pa.string()))
            if self.holds == "a boolean" and found == "a number":
                values = numbers(batch, self.column)
                return pa.array(values != 0, mask=np.isnan(values))
        return column

    def _respelt(self, name: str) -> str:
        """One value at a time, so that a stray one leaves the others their levels."""
        if self.holds == "a boolean":
            return {"0": "false", "1": "true"}.get(name, name.lower())
        if self.holds != "a number":
            return name
        return name.rstrip("0").rstrip(".") if _POINT(name) else _AS_NUMBER.get(name, name)

    def key(self, row: Row) -> str:
        name = self._respelt(label(row[self.column]))
        return self.group_of.get(name, name)

    def order(self, labels: pa.Array) -> Ints:
        order = super().order(labels)
        if self.holds != "a number":
            return order
        labels = labels.take(order)
        is_number = pc.match_substring_regex(labels, r"^-?(\d+\.?\d*(e[+-]?\d+)?|inf)$")
        values = pc.if_else(is_number, labels, "nan").cast(pa.float64()).to_numpy()
        return order[np.argsort(values, kind="stable")]


@dataclass(frozen=True, kw_only=True)
class Bag(Term):
    function = "bag"
    accepts = ("a list",)
    one_hot = False

    def resolved(self, type_of: Callable[[str], pa.DataType], settings: Settings) -> Term:
        super().resolved(type_of, settings)
        item = getattr(type_of(self.column), "value_type", pa.null())
        if kind(item) not in (*SCALARS, "empty"):
            raise InputError(f'bag() needs plain items, but those of "{self.column}" are nested')
        return self

    def encode(self, batch: Batch) -> list[Piece]:
        lists = whole(batch.table[self.column])
        if pa.types.is_null(lists.type):
            lists = lists.cast(pa.list_(pa.string()))
        if kind(lists.type) != "a list":
            found = kind(plain(lists.type))
            raise InputError(f'{batch.origin(0)}: column "{self.column}" is {found}, not a list')
        codes, keys = levels(lists.flatten())
        rows = np.repeat(np.arange(len(lists)), lists.value_lengths().fill_null(0).to_numpy())
        real = pc.not_equal(keys, MISSING).to_numpy(zero_copy_only=False)[codes]
        absent = np.flatnonzero(lists.is_null().to_numpy(zero_copy_only=False))
        rows = np.concatenate([rows[real], absent])
        codes = np.concatenate([codes[real], np.full(len(absent), len(keys))])
        matrix = scipy.sparse.csr_array(
            (np.ones(len(rows)), (rows, codes)), (len(lists), len(keys) + 1)
        )
        matrix.data[:] = 1  # an item that is listed twice counts once
        return [Items(matrix, pa.concat_arrays([keys, pa.array([MISSING])]))]

    def encode_row(self, row: Row) -> list[tuple[Any, float]]:
        items = row[self.column]
        if items is None:
            return [(MISSING, 1.0)]
        if isinstance(items, str | bytes) or not hasattr(items, "__iter__"):
            raise InputError(f'column "{self.column}" has {items!r}, which is not a list')
        return [(name, 1.0) for name in dict.fromkeys(map(label, items)) if name != MISSING]

    def treatment(self, levels: int) -> str:
        return counted(levels, "item")
