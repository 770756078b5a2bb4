"""Writing results. An output appears whole or not at all, and never replaces an input."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from dlr.data.frames import is_lazy
from dlr.data.listing import list_files
from dlr.data.schema import kind, plain
from dlr.data.source import is_paths
from dlr.data.storage import Location, failing_as, locate, require_bucket, staged
from dlr.errors import InputError, RunError

_MARK = b"dlr predictions\n"  # in _SUCCESS: only a folder that has it may be replaced
_NAMES_BYTES = 1 << 20  # of a CSV file's start or a Parquet file's end, which name its columns
_FORMULA = r"^[\s]*[=+\-@]|^[\t\r]"
_NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"


def destination(address: Any, inputs: Sequence[Any], folder: bool = False) -> Location:
    """Checked before the work starts, so that none is wasted."""
    target = locate(address)
    for data in filter(is_paths, inputs):
        for file in list_files(data if isinstance(data, list | tuple) else [data]):
            path = (
                file.location.path if file.location.root else os.path.realpath(file.location.path)
            )
            if (path + "/").startswith(target.path + "/") and bool(file.location.root) == bool(
                target.root
            ):
                raise InputError(f"writing {target} would replace the input {file.location}")
    info = target.info()
    if target.exists() and info.is_file == folder:
        found, wanted = ("file", "folder") if folder else ("folder", "file")
        raise InputError(
            f"{target} is a {found}, but the output is a {wanted}; choose another name"
        )
    if info.is_file and any(map(is_lazy, inputs)) and _holds_other_data(target):
        raise InputError(f"writing {target} might replace the input; remove it, or choose another")
    if folder and target.children():
        mark = target / "_SUCCESS"
        foreign = any(not c.base_name.startswith(("part-", "_", ".")) for c in target.children())
        if foreign or not mark.exists() or mark.read() != _MARK:
            raise InputError(f"{target} holds files that are not dlr's predictions; choose another")
    _check_writable(target)
    return target


def _holds_other_data(target: Location) -> bool:
    """A lazy frame does not say which files it reads, so only predictions are written over."""
    if not is_one_file(target):
        return False
    with failing_as(target), target.system.open_input_file(target.path) as file:
        file.seek(0 if target.name.lower().endswith(".csv") else max(0, file.size() - _NAMES_BYTES))
        return b"prediction" not in file.read(_NAMES_BYTES)


def _check_writable(target: Location) -> None:
    if target.root:
        require_bucket(target)
        return
    nearest = next(folder for folder in Path(target.path).parents if folder.exists())
    if not nearest.is_dir():
        raise InputError(f"{target}: {nearest} is a file, not a folder")
    if not os.access(nearest, os.W_OK):
        raise RunError(f"{target}: no permission to write in {nearest}")


def is_one_file(address: Any) -> bool:
    return locate(address).name.lower().endswith((".parquet", ".csv"))


def spreadsheet_safe(table: pa.Table) -> pa.Table:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""

    def safe(text: Any) -> Any:
        risky = pc.and_not(
            pc.match_substring_regex(text, _FORMULA), pc.match_substring_regex(text, _NUMBER)
        )
        return pc.if_else(risky, pc.binary_join_element_wise("'", text, ""), text)

    columns = []
    for name, column in zip(table.column_names, table.columns, strict=True):
        found = kind(plain(column.type))
        if found in ("a list", "nested"):
            raise InputError(f'column "{name}" is {found}, which CSV can\'t hold; write Parquet')
        columns.append(safe(column.cast(pa.string())) if found == "text" else column)
    return pa.table(columns, safe(pa.array(table.column_names)).to_pylist())


def _parquet_options(schema: pa.Schema) -> dict[str, Any]:
    """Predictions hardly repeat, so a dictionary would only cost time."""
    return {"use_dictionary": [f.name for f in schema if not pa.types.is_floating(f.type)]}


def write_file(target: Location, schema: pa.Schema, tables: Iterable[pa.Table]) -> None:
    from pyarrow import csv

    as_text = target.name.lower().endswith(".csv")
    with staged(target) as draft, draft.system.open_output_stream(draft.path, None) as stream:
        if as_text:
            writer = csv.CSVWriter(stream, spreadsheet_safe(schema.empty_table()).schema)
        else:
            writer = pq.ParquetWriter(stream, schema, **_parquet_options(schema))
        with writer:
            for table in tables:
                writer.write_table(spreadsheet_safe(table) if as_text else table)


@contextmanager
def folder_of_parts(target: Location) -> Iterator[Location]:
    with staged(target) as draft:
        if not draft.root:
            Path(draft.path).mkdir()
        yield draft
        for info in draft.children():
            if info.base_name.startswith("."):  # begun by a worker that died
                (draft / info.base_name).remove()
        (draft / "_SUCCESS").write(_MARK)


def write_part(folder: Location, first: int, table: pa.Table) -> None:
    """Named by its first row, so that the order of the names is the order of the rows."""
    if not folder.root and not folder.exists():
        raise RunError(f"a worker can't see {folder.parent}; write one file, or to shared storage")
    sink = pa.BufferOutputStream()
    with failing_as(folder):
        pq.write_table(table, sink, **_parquet_options(table.schema))
    (folder / f"part-{first:015d}.parquet").write(sink.getvalue())
