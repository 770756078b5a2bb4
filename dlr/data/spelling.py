"""Types for columns of text. A column gets one only if no value can mean anything else."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

# How R, databases and Hive write a missing value. Among other text they are only text: Namibia.
_MARKERS = ["", "NA", "NULL", "null", "\\N"]
_WHOLE = r"-?(0|[1-9]\d*)"  # 007 is a code
_DAY = r"\d{4}-\d\d-\d\d"  # in 01/02/2024 the month could be either
_TIME = r"[T ]\d\d:\d\d(:\d\d(\.\d+)?)?"
_LONG, _LOCAL = pa.decimal128(38), pa.timestamp("us")
_SPELLINGS = {
    pa.int64(): _WHOLE,
    _LONG: _WHOLE,  # as floats, long ids would run together
    # Whole numbers only while a float tells them apart. A long one with a plus is a telephone's.
    pa.float64(): r"(?i)-?(0|[1-9]\d{0,14}0*|[1-8]\d{15})"
    r"|\+(0|[1-9]\d{0,5})|[-+]?(inf|infinity|nan)"
    r"|[-+]?((0|[1-9]\d*)\.\d*|\.\d+)(e[-+]?\d+)?|[-+]?\de[-+]?\d{1,3}",
    pa.bool_(): r"(?i)true|false",
    pa.date32(): _DAY,
    _LOCAL: f"{_DAY}({_TIME})?",
    pa.timestamp("us", "UTC"): rf"{_DAY}{_TIME}(Z|[-+]\d\d(:?\d\d)?)",
}
_WIDENINGS = ([pa.int64(), _LONG, pa.float64()], [pa.date32(), _LOCAL])


def present(text: Any) -> Any:
    """Without padding, and with null for the markers of a missing value."""
    text = pc.utf8_trim_whitespace(text)
    marked = pc.is_in(text, pa.array(_MARKERS))
    return pc.if_else(marked, None, text) if pc.any(marked).as_py() else text


def only_text_holds(types: set[pa.DataType]) -> bool:
    """Whether a column that has these types in several files would be text in one."""
    return pa.string() in types or {_LONG, pa.float64()} <= types


def read(text: pa.Array, so_far: pa.DataType) -> tuple[pa.DataType, pa.Array]:
    """The narrowest type for these values and those before them, and the values in that type.

    The type starts as null. A column of markers alone stays text, as other files may show it is.
    """
    if so_far == pa.string():
        return so_far, text
    if so_far != pa.null() and (values := _as(so_far, text)) is not None:
        return so_far, values  # the usual case, which needs no trimming
    trimmed = present(text)
    if so_far == pa.null() and trimmed.null_count == len(trimmed):
        return so_far, text
    wider = next((run[run.index(so_far) :] for run in _WIDENINGS if so_far in run), [so_far])
    for type_ in _SPELLINGS if so_far == pa.null() else wider:
        if (values := _as(type_, trimmed)) is not None:
            return type_, values
    return pa.string(), text


def _as(type_: pa.DataType, text: pa.Array) -> pa.Array | None:
    values, pattern = text.drop_null(), _SPELLINGS[type_]
    if not len(values) or (_all_match(values[:8], pattern) and _all_match(values, pattern)):
        with suppress(pa.ArrowInvalid):  # too large, or a day that doesn't exist
            return _cast(text, type_)
    return None


def _all_match(values: pa.Array, pattern: str) -> bool:
    """As lines of one run of bytes, which is far quicker. A value of two lines fails its cast."""
    lines = pc.binary_join(pa.ListArray.from_arrays([0, len(values)], values), "\n")
    whole = f"^(?:{pattern})(?:\n(?:{pattern}))*$"
    return bool(pc.match_substring_regex(lines.cast(pa.binary()), whole)[0].as_py())


def _cast(values: Any, type_: pa.DataType) -> Any:
    if pa.types.is_timestamp(type_):
        values = pc.replace_substring_regex(values, r"(\.\d{6})\d+", r"\1")
    return values.cast(type_)
