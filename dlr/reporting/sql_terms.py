"""Each term's effect as a SQL expression.

Everything from the user goes in as a SQLGlot node, never as text, so it stays text.
"""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import sqlglot
from sqlglot import exp

from dlr.arrays import Floats
from dlr.errors import InputError
from dlr.features.term import Term
from dlr.features.values import MISSING, RARE, unquote
from dlr.model.effects import Effects
from dlr.model.scoring import STRUCT
from dlr.reporting.dialects import DIALECTS
from dlr.reporting.sql_nodes import Sql, case, equal, is_null, name, real, times, total

SOURCE = "source"
_FLOATING = ("float", "double")


class Inexact(Exception):
    """Its text completes "SQL can't express this term: ..."."""


@dataclass
class Writer:
    """Builds two layers of named values: the cleaned columns, and then the levels of each part."""

    dialect: str
    types: dict[str, str]
    inputs: dict[str, Sql] = field(default_factory=dict)
    levels: dict[str, Sql] = field(default_factory=dict)
    _known: dict[Any, str] = field(default_factory=dict)

    def template(self, which: str, **values: Sql) -> Sql:
        if (text := getattr(DIALECTS[self.dialect], which)) is None:
            raise Inexact({"in_zone": "it has no time zones", "contains": "it has no lists"}[which])
        parsed = sqlglot.parse_one(re.sub(r":([xy])\b", r"dlr_\1", text), self.dialect)
        return parsed.transform(
            lambda n: (
                values[n.name[4:]].copy()
                if isinstance(n, exp.Column) and n.name.startswith("dlr_")
                else n
            )
        )

    def raw(self, column: str) -> Sql:
        return self._input(("raw", column), lambda: self._source(column))

    def number(self, column: str) -> Sql:
        """As a double, and null where missing."""

        def make() -> Sql:
            value = self._source(column)
            if self.types[column] in ("string", "binary"):
                raise Inexact(f'column "{column}" is text, which databases parse in their own ways')
            if self.types[column].startswith("decimal"):
                return self.template("decimal", x=value)
            if self.types[column] == "bool":
                return case([(value, real(1)), (exp.Not(this=value.copy()), real(0))], exp.Null())
            value = exp.cast(value, "double")
            return (
                self.template("without_nan", x=value) if self.types[column] in _FLOATING else value
            )

        return self._input(("number", column), make)

    def _source(self, column: str) -> Sql:
        dots = (i for i, letter in enumerate(column) if letter == ".")
        end = max((i for i in dots if self.types.get(column[:i]) == STRUCT), default=None)
        if end is None:
            return name(column, SOURCE)
        if not DIALECTS[self.dialect].has_structs:
            raise Inexact(f'"{column}" is a field of a struct; train on a flat table')
        parent = self._source(column[:end])
        return exp.Dot(
            this=exp.Paren(this=parent) if self.dialect == "postgres" else parent,
            expression=exp.to_identifier(column[end + 1 :], quoted=True),
        )

    def exact(self, value: float) -> Sql:
        """A number that values are compared with, so that its last place matters."""
        traits = DIALECTS[self.dialect]
        if math.isinf(value) and traits.infinity:
            return exp.Literal.number("-" * (value < 0) + traits.infinity)
        if traits.loose_floats and value % 2**-10:
            return exp.Literal.number(f"{value:.17e}")
        return real(value)

    def _input(self, key: Any, make: Callable[[], Sql]) -> Sql:
        if key not in self._known:
            self._known[key] = f"x{len(self.inputs) + 1}"
            self.inputs[self._known[key]] = make()
        return name(self._known[key])

    def passed_on(self, value: Sql) -> Sql:
        """A value of the first layer, or an expression of such, as one of the second."""
        label = f"v{len(self.levels) + 1}"
        self.levels[label] = value
        return name(label)

    def effect(self, effects: Effects) -> Callable[[int], Sql]:
        """The term's effect on a given margin."""
        term = effects.term
        with self.refusing(term.name):
            if term.function not in _EFFECTS:
                raise Inexact("no database has dlr's hash; train with cat() or cross() instead")
            return _EFFECTS[term.function](self, effects)

    @contextmanager
    def refusing(self, what: str) -> Iterator[None]:
        try:
            yield
        except Inexact as cause:
            raise InputError(f"SQL for {self.dialect} can't express {what}: {cause}") from None

    def lookup(self, term: Term, known: dict[str, Sql], default: Sql) -> Sql:
        """The value for the row's level of a one-column term, from the first layer."""
        return _LOOKUPS.get(term.function, _calendar)(self, term, known, default)

    def literal(self, label: str, type_: str) -> Sql:
        if type_ == "bool":
            return exp.Boolean(this=label == "true")
        if type_ in _FLOATING:
            return self.exact(float(np.float32(label) if type_ == "float" else label))
        if "int" in type_ or type_.startswith("decimal"):
            if not re.fullmatch(r"-?\d+(\.\d+)?", label):
                raise Inexact(f"its level {label} is not a number")
            return exp.Literal.number(label)
        if type_.startswith("date"):
            return self.template("date", x=exp.Literal.string(label))
        if type_ not in ("string", "null") or "\0" in label:
            raise Inexact(f"its levels ({type_}) have no exact form")
        return exp.Literal.string(unquote(label))


def _bin(writer: Writer, term: Any, known: dict[str, Sql], default: Sql) -> Sql:
    x, values = (
        writer.number(term.column),
        [(known.get(label) or default).copy() for label in term.names],
    )
    stored = np.float32 if writer.types[term.column] == "float" else float
    special = zip(term.special, values[term.intervals :], strict=False)
    below = zip(term.edges, values, strict=False)
    branches = [
        (is_null(x), values[-1]),
        *((equal(x, writer.exact(float(stored(code)))), value) for code, value in special),
        *((exp.LT(this=x.copy(), expression=writer.exact(edge)), value) for edge, value in below),
    ]
    return case(branches, values[term.intervals - 1])


def _cat(writer: Writer, term: Any, known: dict[str, Sql], default: Sql) -> Sql:
    type_ = writer.types[term.column]
    x = writer.number(term.column) if type_ in _FLOATING else writer.raw(term.column)
    # A group's name can also be a level in its own right, but only where the column is text.
    own = {
        label: value
        for label, value in known.items()
        if type_ == "string" or label not in (term.groups or ())
    }
    own |= {
        g: known[g]
        for g in term.groups or ()
        if g in known and re.fullmatch(r"-?\d+(\.\d+)?|\(missing\)", g)
    }
    own |= {member: known.get(group, default) for member, group in term.group_of.items()}
    missing = own.pop(MISSING, default).copy()
    branches = ((writer.literal(label, type_), value.copy()) for label, value in own.items())
    return case([(is_null(x), missing)], case(branches, default.copy(), x.copy()))


def _calendar(writer: Writer, term: Any, known: dict[str, Sql], default: Sql) -> Sql:
    x = local = writer.raw(term.column)
    if term.zone and not (writer.dialect == "sqlite" and term.zone == "UTC"):
        if term.zone[0] in "+-":
            raise Inexact("its time zone is an offset, which databases read in different ways")
        local = writer.template("in_zone", x=x, y=exp.Literal.string(term.zone))
    numbers = (
        DIALECTS[writer.dialect].weekdays
        if term.function == "weekday"
        else {i: i for i in range(len(term.names))}
    )
    branches = (
        (exp.Literal.number(theirs), known[term.names[ours]])
        for theirs, ours in numbers.items()
        if term.names[ours] in known
    )
    chosen = case(branches, default.copy(), writer.template(term.function, x=local))
    return case([(is_null(x), (known.get(MISSING) or default).copy())], chosen)


def _coded(writer: Writer, term: Term, labels: Sequence[str]) -> Sql:
    """The place of the row's level among the labels, or null."""
    places = {label: exp.Literal.number(i) for i, label in enumerate(labels) if label != RARE}
    return writer.passed_on(exp.cast(writer.lookup(term, places, exp.Null()), "bigint"))


def _by_code(
    code: Sql, codes: Iterable[int], values: Floats, unseen: Floats
) -> Callable[[int], Sql]:
    codes = list(codes)

    def effect(k: int) -> Sql:
        pairs = ((c, v) for c, v in zip(codes, values[k].tolist(), strict=False) if v != unseen[k])
        return case(
            ((exp.Literal.number(c), real(v)) for c, v in pairs), real(unseen[k]), code.copy()
        )

    return effect


def _one_column(writer: Writer, effects: Effects) -> Callable[[int], Sql]:
    labels = effects.labels.to_pylist()
    if len(effects.values) > 1:  # find the level once, for all the margins
        return _by_code(
            _coded(writer, effects.term, labels), range(len(labels)), effects.values, effects.unseen
        )
    known = {
        label: real(v) for label, v in zip(labels, effects.values[0], strict=True) if label != RARE
    }
    value = writer.passed_on(writer.lookup(effects.term, known, real(effects.unseen[0])))
    return lambda _: value.copy()


def _cross(writer: Writer, effects: Effects) -> Callable[[int], Sql]:
    term: Any = effects.term
    cells = effects.labels[: -1 if effects.labels[-1].as_py() == RARE else None]
    codes, parts, size = np.zeros(len(cells), object), [], 1
    for part, labels in zip(term.parts, term.split(cells), strict=True):
        coded = labels.dictionary_encode()
        codes += size * coded.indices.to_numpy().astype(object)
        code = _coded(writer, part, coded.dictionary.to_pylist())
        parts.append(code if size == 1 else exp.Mul(this=exp.Literal.number(size), expression=code))
        size *= len(coded.dictionary)
    if size >= 2**63:
        raise Inexact("its parts have too many levels to number")
    return _by_code(total(parts), codes, effects.values, effects.unseen)


def _num(writer: Writer, effects: Effects) -> Callable[[int], Sql]:
    x, slope = writer.passed_on(writer.number(effects.term.column)), np.asarray(effects.slope)
    return lambda k: exp.Coalesce(
        this=times(slope[k], x.copy()), expressions=[real(effects.values[k, 0])]
    )


def _bag(writer: Writer, effects: Effects) -> Callable[[int], Sql]:
    labels, column = effects.labels.to_pylist(), effects.term.column
    if RARE in labels:
        raise Inexact("its rare items are pooled; train it without --min-count or --max-levels")
    x, item = writer.passed_on(writer.raw(column)), writer.types[column].partition(": ")[2][:-1]
    tests = [
        is_null(x)
        if label == MISSING
        else writer.template("contains", x=x, y=writer.literal(label, item))
        for label in labels
    ]
    return lambda k: total(
        [
            real(0),
            *(
                case([(t.copy(), real(v))], real(0))
                for t, v in zip(tests, effects.values[k], strict=True)
            ),
        ]
    )


_LOOKUPS = {"bin": _bin, "cat": _cat}
_EFFECTS = dict.fromkeys(("bin", "cat", "hour", "weekday", "month"), _one_column) | {
    "cross": _cross,
    "num": _num,
    "bag": _bag,
}
