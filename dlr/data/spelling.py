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
    return pc.if_else(pc.is_in(text, pa.array(_MARKERS)), None, text)


def type_of(text: pa.Array, so_far: pa.DataType) -> pa.DataType:
    """The narrowest type for these values and those before them. It starts as null."""
    if so_far == pa.string() or not len(values := present(text).drop_null()):
        return so_far
    wider = next((run[run.index(so_far) :] for run in _WIDENINGS if so_far in run), [so_far])
    for type_ in _SPELLINGS if so_far == pa.null() else wider:
        pattern = f"^(?:{_SPELLINGS[type_]})$"
        if all(pc.all(pc.match_substring_regex(v, pattern)).as_py() for v in (values[:8], values)):
            with suppress(pa.ArrowInvalid):  # too large, or a day that doesn't exist
                _cast(values, type_)
                return type_
    return pa.string()


def typed(text: Any, type_: pa.DataType) -> Any:
    """A column of markers alone stays text, since other files may show that it is."""
    return text if type_ in (pa.string(), pa.null()) else _cast(present(text), type_)


def _cast(values: Any, type_: pa.DataType) -> Any:
    if pa.types.is_timestamp(type_):
        values = pc.replace_substring_regex(values, r"(\.\d{6})\d+", r"\1")
    return values.cast(type_)
