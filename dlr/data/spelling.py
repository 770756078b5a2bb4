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
    # A long number with a plus is a telephone number.
    pa.float64(): r"(?i)-?(0|[1-9]\d{0,37})|\+(0|[1-9]\d{0,5})|[-+]?(inf|infinity|nan)"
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


def type_of(text: pa.Array, so_far: pa.DataType) -> pa.DataType:
    """The narrowest type for these values and those before them. It starts as null."""
    if so_far == pa.string() or not len(values := present(text).drop_null()):
        return so_far
    wider = next((run[run.index(so_far) :] for run in _WIDENINGS if so_far in run), [so_far])
    for type_ in _SPELLINGS if so_far == pa.null() else wider:
        if _all_match(values[:8], _SPELLINGS[type_]) and _all_match(values, _SPELLINGS[type_]):
            with suppress(pa.ArrowInvalid):  # too large, or a day that doesn't exist
                _cast(values, type_)
                return type_
    return pa.string()


def _all_match(values: pa.Array, pattern: str) -> bool:
    """As lines of one text, which saves a third. A value of two lines fails its cast."""
    lines = pc.binary_join(pa.ListArray.from_arrays([0, len(values)], values), "\n")
    return bool(pc.match_substring_regex(lines, f"^(?:{pattern})(?:\n(?:{pattern}))*$")[0].as_py())


def typed(text: Any, type_: pa.DataType) -> Any:
    """A column of markers alone stays text, since other files may show that it is."""
    return text if type_ in (pa.string(), pa.null()) else _cast(present(text), type_)


def _cast(values: Any, type_: pa.DataType) -> Any:
    if pa.types.is_timestamp(type_):
        values = pc.replace_substring_regex(values, r"(\.\d{6})\d+", r"\1")
    return values.cast(type_)
