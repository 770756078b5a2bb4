"""Bringing a file's columns to the names and types of the source's schema."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dlr.data.schema import Schema, decimals_as_text, kind, plain
from dlr.data.spelling import present as without_markers
from dlr.errors import InputError, first_line

ROW_NUMBER = "\0row"  # a column that every source has, and no file can
_ANY_HOUR = {"ambiguous": "earliest", "nonexistent": "latest"}  # some zones change at midnight


def conformed(
    batch: Any, wanted: Schema, partition: Mapping[str, str | None], start: int, origin: object
) -> pa.Table:
    """The wanted columns of a batch, in the source's types. One that it lacks is all null."""
    present = dict(zip(batch.schema.names, batch.columns, strict=True))
    arrays = {}
    for name, type_ in wanted.items():
        array = present[name] if name in present else _struct_field(present, name)
        if array is not None and kind(plain(array.type)) == "text" and kind(type_) != "text":
            array = without_markers(array.cast(pa.string()))  # a CSV file's column of NA alone
        try:
            if name == ROW_NUMBER:
                array = pa.array(np.arange(start, start + batch.num_rows))
            elif array is None:
                value = pa.scalar(partition.get(name)).cast(type_)
                array = pa.repeat(value, batch.num_rows)
            elif array.null_count == len(array) and array.type != type_:
                array = pa.nulls(len(array), type_)
            elif array.type != type_ and not _is_coded_text(array.type, type_):
                if pa.types.is_dictionary(array.type):  # Arrow can't decode string views
                    array = array.cast(pa.dictionary(pa.int32(), plain(array.type)))
                if pa.types.is_floating(type_):
                    array = decimals_as_text(array)
                if pa.types.is_date(array.type) and getattr(type_, "tz", None):
                    array = pc.assume_timezone(array.cast(pa.timestamp("s")), type_.tz, **_ANY_HOUR)
                array = array.cast(type_)
        except pa.ArrowException as error:
            cause = f"can't be read as {type_}, like the other files: {first_line(error)}"
            raise InputError(f'{origin}: column "{name}" {cause}') from error
        arrays[name] = array
    return pa.table(arrays or {ROW_NUMBER: pa.nulls(batch.num_rows)})


def _is_coded_text(found: pa.DataType, wanted: pa.DataType) -> bool:
    return kind(wanted) == "text" and found == pa.dictionary(pa.int32(), wanted)


def _struct_field(columns: Mapping[str, Any], name: str) -> Any:
    for parent, array in columns.items():
        if name.startswith(parent + ".") and pa.types.is_struct(array.type):
            names = [f"{parent}.{child.name}" for child in array.type]
            children = dict(zip(names, array.flatten(), strict=True))
            return children[name] if name in children else _struct_field(children, name)
    return None
