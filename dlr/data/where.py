"""Row filters: applied to batches, and to the ranges that partitions and row groups state.

Null follows SQL: a comparison with it is neither true nor false, and such a row is left out.
"""

from __future__ import annotations

import ast
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any, Protocol

import pyarrow as pa
import pyarrow.compute as pc

from dlr import syntax
from dlr.data.schema import decimals_as_text, is_number, kind, plain
from dlr.data.spelling import present
from dlr.errors import InputError

# Where known: a column's lowest and highest value, or the one value that all its rows have.
Ranges = Mapping[str, pa.Array]

_OPERATORS: dict[type, str] = {
    ast.Eq: "equal",
    ast.NotEq: "not_equal",
    ast.Lt: "less",
    ast.LtE: "less_equal",
    ast.Gt: "greater",
    ast.GtE: "greater_equal",
}
_MIRRORED = {"less": "greater", "less_equal": "greater_equal"}
_MIRRORED |= {b: a for a, b in _MIRRORED.items()}
_HELP = "use comparisons, in, is None, and, or, not; quote an odd name as col('a b')"


class Filter(Protocol):
    @property
    def columns(self) -> tuple[str, ...]: ...

    def mask(self, table: pa.Table) -> pa.ChunkedArray:
        """True, false or null for each row."""

    def may_pass(self, ranges: Ranges) -> bool:
        """False only if no row with values in these ranges can pass."""


@dataclass(frozen=True)
class Comparison:
    column: str
    function: str
    value: Any

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.column,)

    def mask(self, table: pa.Table) -> pa.ChunkedArray:
        return self._compare(self.function, table[self.column])

    def may_pass(self, ranges: Ranges) -> bool:
        ends = ranges.get(self.column)
        if ends is None or len(ends) == 1 or self.function == "not_equal":
            return _may_pass_exactly(self, ranges)
        if kind(ends.type) == "text" and not isinstance(self.value, str) and ends[0] != ends[1]:
            return True  # the order of text says nothing about the order of its numbers
        sides = ("less_equal", "greater_equal") if self.function == "equal" else (self.function,)
        return all(pc.any(self._compare(side, ends)).as_py() for side in sides)

    def _compare(self, function: str, column: Any) -> Any:
        column, values = _comparable(self.column, column, [self.value])
        return pc.call_function(function, [column, values[0]])


@dataclass(frozen=True)
class Among:
    column: str
    values: tuple[Any, ...]

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.column,)

    def mask(self, table: pa.Table) -> pa.ChunkedArray:
        column, values = _comparable(self.column, table[self.column], list(self.values))
        return pc.if_else(pc.is_valid(column), pc.is_in(column, values), None)

    def may_pass(self, ranges: Ranges) -> bool:
        ends = ranges.get(self.column)
        if ends is None or len(ends) == 1 or (kind(ends.type) == "text" and ends[0] != ends[1]):
            return _may_pass_exactly(self, ranges)
        ends, values = _comparable(self.column, ends, list(self.values))
        inside = pc.and_(pc.greater_equal(values, ends[0]), pc.less_equal(values, ends[1]))
        return bool(pc.any(inside).as_py())


@dataclass(frozen=True)
class Rowwise:
    """A test that ranges say nothing about."""

    columns: tuple[str, ...]
    function: Callable[..., Any]

    def mask(self, table: pa.Table) -> pa.ChunkedArray:
        try:
            return self.function(*(_decoded(table[name]) for name in self.columns))
        except pa.ArrowException:
            kinds = (f'"{c}" ({kind(plain(table[c].type))})' for c in self.columns)
            raise InputError(f"the filter can't use {' with '.join(kinds)} like that") from None

    def may_pass(self, ranges: Ranges) -> bool:
        return _may_pass_exactly(self, ranges)


@dataclass(frozen=True)
class Joined:
    parts: tuple[Filter, ...]
    every: bool  # and, or else or

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for part in self.parts for name in part.columns))

    def mask(self, table: pa.Table) -> pa.ChunkedArray:
        join = pc.and_kleene if self.every else pc.or_kleene
        return reduce(join, (part.mask(table) for part in self.parts))

    def may_pass(self, ranges: Ranges) -> bool:
        return (all if self.every else any)(part.may_pass(ranges) for part in self.parts)


@dataclass(frozen=True)
class Not:
    part: Filter
    or_null: bool = False  # the exact complement: every row that `part` leaves out

    @property
    def columns(self) -> tuple[str, ...]:
        return self.part.columns

    def mask(self, table: pa.Table) -> pa.ChunkedArray:
        mask = pc.invert(self.part.mask(table))
        return mask.fill_null(True) if self.or_null else mask

    def may_pass(self, ranges: Ranges) -> bool:
        return _may_pass_exactly(self, ranges)


def _may_pass_exactly(test: Filter, ranges: Ranges) -> bool:
    """Any test can be settled where each of its columns has one value, as in a partition."""
    if any(len(ranges.get(name, ())) != 1 for name in test.columns):
        return True
    return bool(test.mask(pa.table({name: ranges[name] for name in test.columns}))[0].as_py())


def all_of(*filters: Filter | None) -> Filter | None:
    parts = tuple(part for part in filters if part is not None)
    return Joined(parts, every=True) if parts else None


def parse(text: str | None, option: str = "--where") -> Filter | None:
    if text is None:
        return None
    what = f'{option} "{syntax.shortened(text)}"'
    return _filter(syntax.parse(text, what), what)


def _filter(node: ast.expr, what: str) -> Filter:
    if isinstance(node, ast.BoolOp):
        parts = tuple(_filter(value, what) for value in node.values)
        return Joined(parts, every=isinstance(node.op, ast.And))
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
        return Not(_filter(node.operand, what))
    if isinstance(node, ast.Compare):
        steps = zip([node.left, *node.comparators], node.ops, node.comparators, strict=False)
        return Joined(tuple(_comparison(*step, what) for step in steps), every=True)
    if name := _column(node):
        return Comparison(name, "equal", True)
    raise InputError(f"{what}: can't use {syntax.shortened(ast.unparse(node))}; {_HELP}")


def _comparison(left: ast.expr, sign: ast.cmpop, right: ast.expr, what: str) -> Filter:
    name, other, function = _column(left), _column(right), _OPERATORS.get(type(sign))
    if name and other and function:
        return Rowwise((name, other), partial(_compared, function))
    if other and function:
        name, right, function = other, left, _MIRRORED.get(function, function)
    if not name:
        raise InputError(f"{what}: one side of each comparison must be a column; {_HELP}")
    value, negated = (
        syntax.literal(right, what),
        isinstance(sign, ast.NotEq | ast.IsNot | ast.NotIn),
    )
    test: Filter
    if value is None and isinstance(sign, ast.Eq | ast.NotEq | ast.Is | ast.IsNot):
        test = Rowwise((name,), _is_missing)
    elif isinstance(sign, ast.In | ast.NotIn) and isinstance(value, list | tuple | set):
        test = Among(name, tuple(sorted((v for v in value if v is not None), key=repr)))
        if None in value:
            test = Joined((test, Rowwise((name,), _is_missing)), every=False)
    elif function and isinstance(value, str | int | float):
        return Comparison(name, function, value)
    else:
        raise InputError(f'{what}: can\'t compare "{name}" with {value!r} like that; {_HELP}')
    return Not(test) if negated else test


def _column(node: ast.expr) -> str | None:
    match node:
        case ast.Call(func=ast.Name(id="col"), args=[ast.Constant(value=str(name))], keywords=[]):
            return name
    return syntax.dotted_name(node)


def _is_missing(column: Any) -> Any:
    return pc.is_null(column, nan_is_null=True)


def _decoded(column: Any) -> Any:
    """With null for NaN, which is missing everywhere else, and 0 for -0."""
    column = column.cast(plain(column.type))
    if pa.types.is_floating(column.type):
        return pc.if_else(pc.is_nan(column), None, pc.add(column, pa.scalar(0, column.type)))
    return column


def _as_floats(column: Any, type_: pa.DataType) -> Any:
    return decimals_as_text(column).cast(type_, safe=False)


def _compared(function: str, *pair: Any) -> Any:
    floats = [each.type for each in pair if pa.types.is_floating(each.type)]
    if floats and any(pa.types.is_decimal(each.type) for each in pair):
        pair = tuple(_as_floats(each, floats[0]) for each in pair)
    return pc.call_function(function, pair)


def _comparable(name: str, column: Any, values: list[Any]) -> tuple[Any, pa.Array]:
    """The column and the user's values in one type."""
    column = _decoded(column)
    type_ = column.type
    try:
        given = pa.array(values)
        if pa.types.is_null(type_) or not values:
            common = given.type if values else type_
            return column.cast(common), given.cast(common)
        if pa.types.is_timestamp(type_) and kind(given.type) == "text":
            unit = "ns" if type_.unit == "ns" else "us"  # nanoseconds end in the year 2262
            try:
                return column, given.cast(pa.timestamp(unit, type_.tz))
            except pa.ArrowInvalid:  # a time with no zone is in the column's own
                return column, pc.assume_timezone(given.cast(pa.timestamp(unit)), type_.tz or "UTC")
        if is_number(given.type) and kind(type_) == "text":  # partitions such as month=01
            return present(column.cast(pa.string())).cast(pa.float64()), given.cast(pa.float64())
        if is_number(given.type) and is_number(type_):
            if pa.types.is_integer(type_) and pa.types.is_integer(given.type):
                wide = pa.decimal128(20) if type_ == pa.uint64() else pa.int64()
                return column.cast(wide), given.cast(wide)
            if pa.types.is_decimal(type_) and pa.types.is_integer(given.type):
                wide = pa.decimal256(76, type_.scale)  # as floats, long ids would run together
                return column.cast(wide), given.cast(wide)
            common = type_ if pa.types.is_floating(type_) else pa.float64()
            return _as_floats(column, common), given.cast(common, safe=False)
        if kind(given.type) in ("text", kind(type_)):
            return column, given.cast(type_)
    except (pa.ArrowException, OverflowError):
        pass
    shown = ", ".join(map(repr, values[:3]))
    raise InputError(f'the filter compares column "{name}", which is {kind(type_)}, with {shown}')
