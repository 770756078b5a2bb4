"""A column's values as numbers, or as levels.

A level is known by its label alone, and each value has exactly one. So levels match across
files and types (7 and 7.0), and no real value can pass for `(missing)`.
"""

from __future__ import annotations

import decimal
import re
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from dlr.arrays import Floats, Ints
from dlr.blocks.kernels import renumber
from dlr.blocks.parts import code_type
from dlr.data.fragments import Batch
from dlr.data.schema import decimals_as_text, kind, plain
from dlr.data.spelling import present
from dlr.errors import InputError
from dlr.features import kernels

MISSING, RARE = "(missing)", "(rare)"
_RESERVED = r'^(\((missing|rare)\)$|")'
_is_reserved = re.compile(_RESERVED.replace("$", r"\Z")).match
_NUMBER = r"(?i)^[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity|nan)$"
_MANY_ROWS, _FEW_NUMBERS = 4096, 64  # where labelling a whole range beats hashing its values
_MARKED = 2**20  # up to here, marking codes in a table is faster than hashing them
_MANY_LEVELS = 4096  # past this, unused ones slow every pass
_EXACT_IN_FLOAT32 = (pa.float32(), pa.bool_(), pa.int8(), pa.uint8(), pa.int16(), pa.uint16())


def whole(column: Any) -> pa.Array:
    if isinstance(column, pa.ChunkedArray):
        return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    return column


def float_type(type_: pa.DataType) -> type[np.floating[Any]]:
    return np.float32 if type_ in _EXACT_IN_FLOAT32 else np.float64


def numbers(batch: Batch, name: str) -> Floats:
    """Null becomes NaN. The result may share the batch's memory."""
    array = whole(batch.table[name])
    dtype = float_type(array.type)
    if not (types.is_integer(array.type) or types.is_floating(array.type)):
        array = _parsed(array.cast(plain(array.type)), batch, name).cast(pa.from_numpy_dtype(dtype))
    if array.null_count:
        array = array.cast(pa.from_numpy_dtype(dtype), safe=False).fill_null(np.nan)
    return np.asarray(array.to_numpy(), dtype)


def _parsed(array: pa.Array, batch: Batch, name: str) -> pa.Array:
    if types.is_decimal(array.type):
        return decimals_as_text(array)
    if types.is_string(array.type):
        array = present(array)
        row = pc.index(pc.match_substring_regex(array, _NUMBER), False).as_py()
        if row >= 0:
            raise bad_value(batch, name, row, "is not a number")
    elif kind(array.type) not in ("a boolean", "empty"):
        raise InputError(f'{batch.origin(0)}: column "{name}" is {kind(array.type)}, not a number')
    return array


def bad_value(batch: Batch, name: str, row: int, problem: str) -> InputError:
    value = batch.table[name][row].as_py()
    shown = "a null" if value is None else f'"{value}"' if isinstance(value, str) else value
    return InputError(f'{batch.origin(row)}: column "{name}" has {shown}, which {problem}')


def require(batch: Batch, name: str, valid: Any, problem: str) -> None:
    if not valid.all():
        raise bad_value(batch, name, int(np.argmin(valid)), problem)


def levels(column: Any) -> tuple[Ints, pa.Array]:
    """A code for each row, and a label for each code. Labels may repeat, or go unused."""
    coded = whole(column)
    if types.is_integer(coded.type) and len(coded) >= _MANY_ROWS and not coded.null_count:
        values = coded.to_numpy()
        if int(high := values.max()) - int(low := values.min()) < _FEW_NUMBERS:  # no need to hash
            span = pa.array(range(low, int(high) + 1), coded.type)
            return (values - low).astype(np.uint8, copy=False), labels(span)
    given = types.is_dictionary(coded.type)
    if not given:
        coded = coded.cast(pa.string()) if types.is_null(coded.type) else coded
        coded = coded.dictionary_encode()
    values, codes = coded.dictionary, coded.indices
    if codes.null_count:
        codes = codes.cast(pa.int32()).fill_null(len(values))
        values = pa.concat_arrays([values, pa.nulls(1, values.type)])
    codes = codes.to_numpy()
    if given and len(values) > _MANY_LEVELS:  # a file's dictionary covers more rows than these
        codes, found = renumbered(codes, len(values))
        values = values.take(found)
    return codes, labels(values)


def renumbered(codes: Ints, size: int) -> tuple[Ints, Ints]:
    """Codes from 0 for those below `size` that occur, and the old code of each."""
    if size > min(_MARKED, 64 * len(codes)):
        coded = pa.array(codes).dictionary_encode()
        return coded.indices.to_numpy(), coded.dictionary.to_numpy()
    occurs = np.zeros(size, np.int32)
    kernels.mark(codes, occurs)
    found = np.flatnonzero(occurs)
    occurs[found] = np.arange(len(found))
    new = np.empty(len(codes), code_type(len(found)))
    renumber(codes[None], np.zeros(1, np.int64), occurs, new[None])
    return new, found


def labels(values: pa.Array) -> pa.Array:
    if types.is_floating(values.type):
        text = _float_labels(values)
    elif types.is_decimal(values.type):
        text = pa.array([label(value) for value in values.to_pylist()], pa.string())
    elif kind(values.type) == "text":
        text = _text_labels(values)
    elif types.is_timestamp(values.type):  # the same in any unit
        text = pc.replace_substring_regex(values.cast(pa.string()), r"\.0+($|[Z+-])", r"\1")
    else:
        text = values.cast(pa.string())
    return text.fill_null(MISSING) if text.null_count else text


def _float_labels(values: pa.Array) -> pa.Array:
    x = values.to_numpy(zero_copy_only=False)
    with np.errstate(invalid="ignore"):  # files do hold signalling NaNs
        integral = (x == np.floor(x)) & (np.abs(x) < 2.0**63)
    exact = pa.array(np.where(integral, x, 0).astype(np.int64)).cast(pa.string())
    return pc.if_else(np.isnan(x), None, pc.if_else(integral, exact, values.cast(pa.string())))


def _text_labels(values: pa.Array) -> pa.Array:
    try:
        text = values.cast(pa.binary()).cast(pa.string())
    except pa.ArrowInvalid:
        return pa.array([label(value) for value in values.cast(pa.binary()).to_pylist()])
    suspect = pc.or_(pc.starts_with(text, "("), pc.starts_with(text, '"'))
    if not pc.any(suspect).as_py():
        return text
    return pc.if_else(pc.match_substring_regex(text, _RESERVED), quoted(text), text)


def quoted(text: pa.Array) -> pa.Array:
    return pc.binary_join_element_wise('"', pc.replace_substring(text, '"', '""'), '"', "")


def quote(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'


def unquote(text: str) -> str:
    """The text that a label stands for."""
    return text[1:-1].replace('""', '"') if text[:1] == '"' == text[-1:] else text


def label(value: Any) -> str:
    """`labels` for one value."""
    if isinstance(value, str):
        return quote(value) if _is_reserved(value) else str(value)
    if value is None or value != value:
        return MISSING
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, int | np.integer):
        return str(value)
    if isinstance(value, decimal.Decimal):
        return str(int(value)) if value == int(value) else f"{value:f}".rstrip("0")
    if isinstance(value, bytes):
        try:
            return label(value.decode())
        except UnicodeDecodeError:
            return f'"bytes {value.hex()}'  # no text has this label: it lacks the closing quote
    return str(labels(pa.array([value]))[0].as_py())


def number_text(value: float) -> str:
    return str(int(value)) if abs(value) < 1e15 and value == int(value) else repr(float(value))
