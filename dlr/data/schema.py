"""One schema for all the files of a source."""

from __future__ import annotations

import datetime
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any

import pyarrow as pa
from pyarrow import types

from dlr.errors import InputError

Schema = dict[str, pa.DataType]

_KINDS = {
    "a number": (types.is_integer, types.is_floating, types.is_decimal),
    "text": (types.is_string, types.is_binary),
    "a boolean": (types.is_boolean,),
    "a date or time": (types.is_temporal,),
    "a list": (types.is_list,),
    "empty": (types.is_null,),
}


def kind(type_: pa.DataType) -> str:
    """What a plain type is, in the words of error messages."""
    tests = ((name, test) for name, group in _KINDS.items() for test in group)
    return next((name for name, test in tests if test(type_)), "nested")


def is_number(type_: pa.DataType) -> bool:
    return kind(type_) == "a number"


def plain(type_: pa.DataType) -> pa.DataType:
    """The type without the differences that are only a matter of storage."""
    if isinstance(type_, pa.BaseExtensionType):
        return plain(type_.storage_type)
    if types.is_dictionary(type_):
        return plain(type_.value_type)
    if type_ in (pa.large_string(), pa.string_view()):
        return pa.string()
    if type_ in (pa.large_binary(), pa.binary_view()) or types.is_fixed_size_binary(type_):
        return pa.binary()
    if types.is_list(type_) or types.is_large_list(type_) or types.is_fixed_size_list(type_):
        return pa.list_(plain(type_.value_type))
    return pa.float32() if type_ == pa.float16() else type_


def decimals_as_text(array: Any) -> Any:
    """On their way to floats, since the direct cast can be off in the last place."""
    return array.cast(pa.string()) if types.is_decimal(array.type) else array


def columns_of(fields: Iterable[pa.Field], origin: object) -> Schema:
    """The top-level columns, and each field of a struct as `struct.field`."""
    schema: Schema = {}
    for name, type_ in _flattened(fields, ""):
        if name in schema:
            raise InputError(f'{origin}: two columns are named "{name}"; rename one')
        schema[name] = type_
    return schema


def _flattened(fields: Iterable[pa.Field], prefix: str) -> Iterator[tuple[str, pa.DataType]]:
    for field in fields:
        yield prefix + field.name, plain(field.type)
        if types.is_struct(field.type):
            yield from _flattened(field.type, f"{prefix}{field.name}.")


def parent_struct(schema: Schema, name: str) -> str | None:
    prefixes = (name[:i] for i, letter in enumerate(name) if letter == ".")
    return next((p for p in prefixes if p in schema and types.is_struct(schema[p])), None)


def unify(schemas: Mapping[Any, Schema]) -> tuple[Schema, dict[str, str]]:
    """Match columns by name and widen their types. Also says why any column can't be read."""
    unified: Schema = {}
    origins: dict[str, object] = {}
    conflicts: dict[str, str] = {}
    for origin, schema in schemas.items():
        for name, type_ in schema.items():
            known = unified.get(name)
            if known is type_:
                continue
            if known is None or types.is_null(known):
                unified[name], origins[name] = type_, origin
            elif type_ != known and (wider := _wider(known, type_)) is not None:
                unified[name] = wider
            elif type_ != known:
                same = kind(type_) == kind(known)
                here, there = (type_, known) if same else (kind(type_), kind(known))
                message = f'{origin}: column "{name}" is {here} here but {there} in {origins[name]}'
                conflicts.setdefault(name, message)
    return unified, conflicts


def _wider(a: pa.DataType, b: pa.DataType) -> pa.DataType | None:
    if types.is_date(a) and types.is_timestamp(b):
        return b
    if types.is_timestamp(a) and types.is_date(b):
        return a
    if {types.is_decimal(a), types.is_decimal(b)} == {True, False} and pa.null() not in (a, b):
        other = b if types.is_decimal(a) else a
        if types.is_integer(other):
            return pa.decimal128(38, (a if other is b else b).scale)
    if pa.uint64() in (a, b) and (types.is_signed_integer(a) or types.is_signed_integer(b)):
        return pa.decimal128(20)  # no integer type holds both
    with suppress(pa.ArrowException):
        schemas = [pa.schema([("x", a)]), pa.schema([("x", b)])]
        return pa.unify_schemas(schemas, promote_options="permissive").field(0).type
    return None


def partition_type(texts: Iterable[str | None]) -> pa.DataType:
    """Whole numbers or dates only where that loses nothing: `01` stays text."""
    values = {text for text in texts if text is not None}
    with suppress(ValueError):
        if all(str(int(text)) == text and abs(int(text)) < 2**63 for text in values):
            return pa.int64()
    with suppress(ValueError):
        if all(datetime.date.fromisoformat(text).isoformat() == text for text in values):
            return pa.date32()
    return pa.string()
