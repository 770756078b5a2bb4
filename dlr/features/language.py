"""The term language: from text to terms, and between terms and JSON."""

from __future__ import annotations

import ast
from dataclasses import fields
from typing import Any

from dlr import syntax
from dlr.data.schema import is_number, kind
from dlr.data.source import Source
from dlr.errors import InputError, closest
from dlr.features.bins import Bin
from dlr.features.calendar import Hour, Month, Weekday
from dlr.features.categories import Bag, Cat
from dlr.features.crosses import Cross, Hash
from dlr.features.numbers import Num
from dlr.features.term import Term
from dlr.settings import Settings, checked

KINDS: dict[str, type[Term]] = {
    term.function: term for term in (Bin, Cat, Num, Cross, Hash, Hour, Weekday, Month, Bag)
}
_ADVICE = {
    "a date or time": "use hour(), weekday(), month() or cat()",
    "a list": "use bag()",
    "nested": "name one of its fields, as in user.city",
}


def parse(text: str, source: Source, settings: Settings) -> Term:
    if text in source.schema or "(" not in text:
        name = text if text in source.schema else text.strip().strip("\"'")
        term = bare(name, source, settings.binning)
    else:
        what = f'term "{syntax.shortened(text)}"'
        term = _term(syntax.parse(text, what), what, source, settings.binning)
    if any(getattr(part, "monotone", None) for part in list(term.walk())[1:]):
        raise InputError(
            f"{term.name}: monotone is for a bin() of its own, not one inside another term"
        )
    return term.rebuilt(lambda part: part.resolved(source.type_of, settings))


def bare(column: str, source: Source, binning: str) -> Term:
    """What a column becomes when it is only named."""
    type_ = source.type_of(column)
    if kind(type_) in _ADVICE:
        raise InputError(f'column "{column}" is {kind(type_)}; {_ADVICE[kind(type_)]}')
    if not is_number(type_) or binning == "levels":
        return Cat(column=column)
    return Num(column=column) if binning == "none" else Bin(column=column)


def _term(node: ast.expr, what: str, source: Source, binning: str) -> Term:
    if (column := _column(node)) is not None:
        return bare(column, source, binning)
    if not isinstance(node, ast.Call) or not isinstance(node.func, ast.Name):
        raise InputError(f"{what}: expected a column, or a call such as bin(age, 16)")
    if node.func.id not in KINDS:
        raise InputError(f"{what}: there is no {node.func.id}(); {closest(node.func.id, KINDS)}")
    term = KINDS[node.func.id]
    if not node.args:
        raise InputError(f"{what}: {term.function}() needs a column")
    subjects, rest = (node.args, []) if term is Cross else (node.args[:1], node.args[1:])
    options = _options(term, rest, node.keywords, what)
    if term in (Cross, Hash):
        # A number is an id to hash(), and is binned in a cross whatever bare columns become.
        inner = "levels" if term is Hash else "quantile"
        return term(parts=tuple(_term(s, what, source, inner) for s in subjects), **options)
    if (column := _column(subjects[0])) is None:
        advice = f'quote an odd name, as in {term.function}("hours-per-week")'
        raise InputError(f"{what}: {term.function}() takes a column's name; {advice}")
    return term(column=column, **options)


def _column(node: ast.expr) -> str | None:
    if isinstance(node, ast.Constant) and isinstance(node.value, str):
        return node.value
    return syntax.dotted_name(node)


def _options(
    term: type[Term], unnamed: list[ast.expr], named: list[ast.keyword], what: str
) -> dict[str, Any]:
    if len(unnamed) > len(term.positional):
        raise InputError(
            f"{what}: name the options of {term.function}(): {', '.join(term.options)}"
        )
    given = [
        *zip(term.positional, unnamed, strict=False),
        *((k.arg or "**", k.value) for k in named),
    ]
    options = {}
    for name, node in given:
        if name not in term.options:
            raise InputError(f'{what}: there is no option "{name}"; {closest(name, term.options)}')
        if name in options:
            raise InputError(f'{what}: "{name}" is given twice')
        options[name] = checked(f"{what}: {name}", term.options[name], syntax.literal(node, what))
    return options


def to_json(term: Term) -> dict[str, Any]:
    values = {
        f.name: getattr(term, f.name) for f in fields(term) if getattr(term, f.name) != f.default
    }
    parts = {"parts": [to_json(part) for part in term.parts]} if term.parts else {}
    return {"kind": term.function} | values | parts


def from_json(stored: dict[str, Any]) -> Term:
    term = KINDS[stored["kind"]]
    values = {name: _tuples(value) for name, value in stored.items() if name != "kind"}
    values["parts"] = tuple(map(from_json, stored.get("parts", ())))
    return term(**values)


def _tuples(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _tuples(item) for key, item in value.items()}
    return tuple(value) if isinstance(value, list) else value
