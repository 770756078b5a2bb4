"""The day of each row, as a count from 1970-01-01."""

from __future__ import annotations

import datetime
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from dlr.data.schema import kind, plain
from dlr.errors import InputError, first_line

_EPOCH = datetime.date(1970, 1, 1)


def day_of(date: datetime.date) -> int:
    return (date - _EPOCH).days


def date_text(day: int) -> str:
    return (_EPOCH + datetime.timedelta(int(day))).isoformat()


def days(column: Any, name: str) -> Any:
    """From dates, timestamps (in their own zone), or text or numbers as 2024-03-31 or 20240331."""
    column = column.cast(plain(column.type))
    try:
        if kind(column.type) == "text" or pa.types.is_integer(column.type):
            values = pc.unique(column)
            text = pc.replace_substring_regex(
                values.cast(pa.string()), r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3"
            )
            column = text.cast(pa.timestamp("us")).take(pc.index_in(column, values))
        return column.cast(pa.date32()).cast(pa.int32())
    except pa.ArrowException as error:
        raise InputError(
            f'the window\'s column "{name}" does not hold dates: {first_line(error)}'
        ) from error
