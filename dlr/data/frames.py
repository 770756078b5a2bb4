"""Rows that are not in files: Arrow tables and datasets, data frames, and plain dicts."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from dlr.errors import InputError, first_line

ORIGIN = "the data"


def library_of(data: object) -> str:
    """Asked by name, so that no frame library is imported only to rule it out."""
    modules = (base.__module__.partition(".")[0] for base in type(data).__mro__)
    return next((m for m in modules if m in ("pandas", "polars", "dask", "pyarrow")), "")


def to_table(data: Any, columns: Sequence[str] | None = None) -> pa.Table:
    """A frame, one row as a dict, a dict of columns, or a list of rows."""
    try:
        if library_of(data) == "pandas":
            frame = data.rename(columns=str)
            kept = [c for c in frame if columns is None or any(_within(n, c) for n in columns)]
            frame = frame[kept or frame.columns[:1]]
            return pa.Table.from_pandas(_with_named_ranges(frame), preserve_index=False)
        if library_of(data) == "polars":
            return (data.collect() if hasattr(data, "collect") else data).to_arrow()
        if isinstance(data, Mapping):
            return _of_columns(data if is_columns(data) else {n: [v] for n, v in data.items()})
        if isinstance(data, list | tuple) and all(isinstance(row, Mapping) for row in data):
            names = dict.fromkeys(name for row in data for name in row)
            return _of_columns({name: [row.get(name) for row in data] for name in names})
        return pa.table(data)
    except (pa.ArrowException, TypeError, ValueError, OverflowError) as error:
        cause = "; ".join(map(str, error.args)) or first_line(error)
        raise InputError(f"can't read a {type(data).__name__} as a table: {cause}") from error


def _of_columns(columns: Mapping[str, Any]) -> pa.Table:
    """In lists, NaN and NaT are missing among values of any type, as pandas leaves them."""
    arrays = dict(columns)
    for name, values in columns.items():
        if isinstance(values, list | tuple):
            try:
                arrays[name] = pa.array(values, from_pandas=True)
            except pa.ArrowException as error:
                raise ValueError(f'column "{name}": {first_line(error)}') from error
    return pa.table(arrays)


def _with_named_ranges(frame: Any) -> Any:
    """The levels that `pandas.cut` makes are text such as (0, 10]; to Arrow they are structs."""
    for name, dtype in frame.dtypes.items():
        if str(getattr(getattr(dtype, "categories", None), "dtype", "")).startswith("interval"):
            frame = frame.assign(**{name: frame[name].cat.rename_categories(str)})
    return frame


def is_lazy(data: Any) -> bool:
    """Whether it may yet read from files."""
    return library_of(data) == "dask" or any(hasattr(type(data), n) for n in ("collect", "files"))


def is_small(data: Any, rows: int) -> bool:
    """Whether the data is in memory, with at most this many rows."""
    if isinstance(data, Mapping):
        return True
    return library_of(data) != "dask" and hasattr(data, "__len__") and len(data) <= rows


def is_columns(data: Mapping[str, Any]) -> bool:
    scalar = (str, bytes, Mapping)
    return all(hasattr(v, "__len__") and not isinstance(v, scalar) for v in data.values())


def _within(name: str, column: str) -> bool:
    return name == column or name.startswith(column + ".")


@dataclass(frozen=True, eq=False)
class Held:
    """A piece that is in memory, or (while `data` is a Dask task) will be on the worker."""

    data: Any
    rows: int
    start: int
    partition = ()
    fetch = None
    is_columnar = False

    def __str__(self) -> str:
        return ORIGIN

    def __reduce__(self) -> tuple[Any, ...]:
        # A slice of a table would be pickled with all of the table's memory.
        data = self.data.take(pa.arange(0, self.rows)) if type(self.data) is pa.Table else self.data
        return Held, (data, self.rows, self.start)

    def joined(self, other: Any) -> None:
        return None

    def read(self, columns: Sequence[str], batch_rows: int, coded: Sequence[str]) -> Iterator[Any]:
        table = to_table(self.data, columns)
        for low in range(0, table.num_rows, batch_rows):
            yield table.slice(low, batch_rows)


@dataclass(frozen=True, eq=False)
class DatasetPart:
    """One fragment of an Arrow dataset, read with the dataset's own schema and filter."""

    fragment: Any
    schema: pa.Schema
    filter: Any
    rows: int
    start: int
    partition = ()
    fetch = None
    is_columnar = False

    def __str__(self) -> str:
        return str(getattr(self.fragment, "path", ORIGIN))

    def joined(self, other: Any) -> None:
        return None

    def read(self, columns: Sequence[str], batch_rows: int, coded: Sequence[str]) -> Iterator[Any]:
        names = [c for c in self.schema.names if any(_within(name, c) for name in columns)]
        try:
            yield from self.fragment.to_batches(
                self.schema, names, self.filter, batch_rows, batch_readahead=1, use_threads=False
            )
        except (OSError, pa.ArrowException) as error:
            raise InputError(f"{self}: can't be read: {first_line(error)}") from error
