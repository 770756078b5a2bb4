"""The plan: from whatever the user passes to one schema and a list of fragments."""

from __future__ import annotations

import hashlib
import os
import warnings
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import pyarrow as pa

from dlr.data import frames, parquet, text
from dlr.data.conform import ROW_NUMBER
from dlr.data.fragments import FRAGMENT_ROWS, Fragment, Piece, Reading, cut, most_block_rows
from dlr.data.listing import File, list_files
from dlr.data.schema import Schema, columns_of, partition_type, unify
from dlr.data.storage import Location, locate
from dlr.data.where import Filter
from dlr.errors import InputError, closest

MAX_COLUMNS = 50_000
_REMOTE_READERS = 16  # footers are small, so the wait is all latency


@dataclass(frozen=True)
class Source:
    name: str
    schema: Schema
    fragments: list[Fragment]
    where: Filter | None = None
    counted: bool = True  # whether the fragments' rows allow for the filter
    files: Sequence[File] = ()
    digest: str = ""  # of the footers, so it is the same wherever the files lie
    sizes: dict[str, float] = field(default_factory=dict)  # bytes a row
    coded: Sequence[str] = ()
    conflicts: dict[str, str] = field(default_factory=dict)  # why a column can't be read
    absences: dict[str, str] = field(default_factory=dict)  # a note, if some files lack it
    block_rows: int = FRAGMENT_ROWS  # at most
    cores: int = 1  # that its fragments share, in the process that reads them

    @property
    def rows(self) -> int:
        return sum(fragment.rows for fragment in self.fragments)

    @property
    def extent(self) -> int:
        """The rows that the filter chooses from."""
        return max(self.rows, sum(piece.rows for f in self.fragments for piece in f.pieces))

    def refuse_if_empty(self) -> None:
        if not self.rows:
            raise InputError(f"{self.name}: no rows" + (" pass the filter" if self.where else ""))

    def type_of(self, name: str) -> pa.DataType:
        if name == ROW_NUMBER:
            return pa.int64()
        if name not in self.schema:
            raise InputError(f'{self.name}: no column "{name}"; {closest(name, self.schema)}')
        if name in self.conflicts:
            raise InputError(self.conflicts[name])
        return self.schema[name]

    def reading(self, columns: Iterable[str]) -> Reading:
        wanted = {name: self.type_of(name) for name in columns}
        filtered = {name: self.type_of(name) for name in (self.where.columns if self.where else ())}
        return Reading(
            wanted,
            self.where,
            filtered,
            tuple(name for name in self.coded if name in wanted),
            max(8, sum(max(8, self.sizes.get(name, 0)) for name in wanted | filtered)),
            self.block_rows,
            max(1, self.cores // max(1, len(self.fragments))),
        )

    def notes(self, columns: Iterable[str]) -> list[str]:
        return [self.absences[name] for name in dict.fromkeys(columns) if name in self.absences]


def is_paths(data: object) -> bool:
    items = data if isinstance(data, list | tuple) and data else [data]
    return all(isinstance(item, str | os.PathLike | Location) for item in items)


def open_source(
    data: Any, where: Filter | None, copying: text.Copying, by_partition: bool = False
) -> Source:
    if is_paths(data):
        addresses = list(data) if isinstance(data, list | tuple) else [data]
        source = _of_files(addresses, where, copying, by_partition)
    elif frames.library_of(data) == "dask":
        source = _of_dask_frame(data)
    elif frames.library_of(data) == "pyarrow" and hasattr(data, "get_fragments"):
        source = _of_dataset(data)
    else:
        source = of_table(frames.to_table(data))
    if len(source.schema) > MAX_COLUMNS:
        found = f"{len(source.schema):,} columns"
        raise InputError(f"{source.name} has {found}, past the limit of {MAX_COLUMNS:,}")
    if not by_partition:  # there a partition's blocks must not depend on the others
        source = replace(source, block_rows=most_block_rows(source.fragments))
    return replace(source, where=where, counted=source.counted and where is None)


def of_table(table: pa.Table) -> Source:
    rows = table.num_rows
    size = -(-rows // max(1, -(-rows // FRAGMENT_ROWS))) or 1
    pieces = [
        frames.Held(table.slice(low, size), min(size, rows - low), low)
        for low in range(0, rows, size)
    ]
    sizes = {f.name: c.nbytes / max(rows, 1) for f, c in zip(table.schema, table, strict=True)}
    return Source(frames.ORIGIN, columns_of(table.schema, frames.ORIGIN), cut(pieces), sizes=sizes)


def _of_dask_frame(frame: Any) -> Source:
    if not hasattr(frame, "_meta_nonempty"):
        raise InputError("a Dask array has no column names; use dlr.LogisticRegression or dlr.GLM")
    # Its meta says only `object` for lists, dates and decimals, so a few real rows are asked for.
    found = _columns_in(frame._meta)
    for partitions in (1, -1):  # all of them, if the first has no value to show
        if pa.null() in found.values():
            with warnings.catch_warnings(action="ignore"):  # that there are fewer
                found = _columns_in(frame.head(1000, npartitions=partitions))
    schema = {name: _for_all_rows(type_) for name, type_ in found.items()}
    fragments = [
        Fragment((frames.Held(part, -1, number << 40),), -1)  # row numbers need only be distinct
        for number, part in enumerate(frame.to_delayed())
    ]
    return Source(frames.ORIGIN, schema, fragments, counted=False)


def _for_all_rows(type_: pa.DataType) -> pa.DataType:
    """From the type that a few of them show."""
    if pa.types.is_decimal128(type_):
        return pa.decimal128(38, type_.scale)
    return pa.string() if type_ == pa.null() else type_


def _columns_in(frame: Any) -> Schema:
    return columns_of(frames.to_table(frame).schema, frames.ORIGIN)


def _of_dataset(dataset: Any) -> Source:
    kept = getattr(dataset, "_scan_options", {}).get("filter")
    pieces: list[Piece] = []
    start = 0
    for part in dataset._get_fragments(kept):
        scanner = part.scanner(schema=dataset.schema, filter=kept)
        rows = scanner.count_rows()
        if hasattr(part, "path"):
            pieces.append(frames.DatasetPart(part, dataset.schema, kept, rows, start))
        else:  # it is in memory, and Arrow can't pickle such a fragment for a worker
            pieces.append(frames.Held(scanner.to_table(), rows, start))
        start += rows
    return Source(frames.ORIGIN, columns_of(dataset.schema, frames.ORIGIN), cut(pieces))


def _of_files(
    addresses: list[Any], where: Filter | None, copying: text.Copying, by_partition: bool
) -> Source:
    listed = list_files(addresses)
    keys = dict.fromkeys(key for file in listed for key, _ in file.partition)
    partitions = {key: partition_type(dict(f.partition).get(key) for f in listed) for key in keys}
    passing = {
        values: where is None or where.may_pass(_partition_ranges(values, partitions))
        for values in {file.partition for file in listed}
    }
    files = [file for file in listed if passing[file.partition]]
    # With no file to read, one footer still tells a misspelt column from an empty selection.
    footers = _footers(files or listed[:1], where.columns if where else (), copying)
    schemas = {
        footer.file.location: footer.schema
        | {key: partitions[key] for key, _ in footer.file.partition if key not in footer.schema}
        for footer in footers
    }
    schema, conflicts = unify(schemas)
    # With nothing to say whether NA is missing or a level, it is left to the term that reads it.
    schema |= {n: pa.string() for f in footers for n in f.marked if schema[n] == pa.null()}
    largest = max(footers, key=lambda footer: max(footer.group_rows, default=0))
    sizes, coded = parquet.column_sizes(largest) if any(largest.group_rows) else ({}, [])
    digest = hashlib.sha256(b"".join(footer.digest for footer in footers)).hexdigest()
    name = str(files[0].location) if len(listed) == len(files) == 1 else _name_of(addresses)
    return Source(
        name,
        schema,
        cut(_row_groups(footers if files else [], where, schema), by_partition),
        files=files,
        digest=digest,
        sizes=sizes,
        coded=coded,
        conflicts=conflicts,
        absences=_absences(schemas, schema),
    )


def _name_of(addresses: list[Any]) -> str:
    return str(locate(addresses[0])) + (" and the rest" if len(addresses) > 1 else "")


def _footers(
    files: list[File], ranged: Sequence[str], copying: text.Copying
) -> list[parquet.Footer]:
    copies = text.copies([file for file in files if file.is_text], copying)
    known: dict[bytes, Any] = {}

    def read(file: File) -> parquet.Footer:
        if not file.is_text:
            return parquet.read_footer(file, file, ranged, known)
        copy = copies[file]
        footer = parquet.read_footer(file, copy.stored, ranged, known)
        blank = {name: type_ for name, type_ in copy.types.items() if type_ == pa.null()}
        ranges = [{n: ends for n, ends in own.items() if n not in blank} for own in footer.ranges]
        return replace(footer, schema=footer.schema | blank, ranges=ranges, marked=copy.marked)

    with ThreadPoolExecutor(_REMOTE_READERS if files[0].location.root else 1) as pool:
        return list(pool.map(read, files))


def _partition_ranges(
    values: tuple[tuple[str, str | None], ...], types: Schema
) -> dict[str, pa.Array]:
    return {key: pa.array([value], pa.string()).cast(types[key]) for key, value in values}


def _row_groups(
    footers: list[parquet.Footer], where: Filter | None, schema: Schema
) -> Iterator[Piece]:
    start = 0
    for footer in footers:
        for group, (rows, ends) in enumerate(zip(footer.group_rows, footer.ranges, strict=True)):
            ranges = {}
            for name, pair in ends.items():
                with suppress(pa.ArrowException, TypeError, OverflowError):  # then it is just read
                    ranges[name] = pa.array(pair, footer.schema[name]).cast(schema[name])
            if rows and (where is None or where.may_pass(ranges)):
                yield footer.piece(group, start)
            start += rows


def _absences(schemas: dict[Location, Schema], unified: Schema) -> dict[str, str]:
    lacking: dict[str, list[Location]] = {}
    for origin, schema in schemas.items():
        for name in unified.keys() - schema.keys():
            lacking.setdefault(name, []).append(origin)
    return {
        name: f'column "{name}" is absent from {len(origins):,} of {len(schemas):,} files, '
        f"such as {origins[0].name}, and counts as missing there"
        for name, origins in lacking.items()
    }
