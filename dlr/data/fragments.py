"""Fragments: recipes for reading runs of rows, cut by the data alone and never by the machine."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from typing import Any, Protocol, TypeVar

import numpy as np
import pyarrow as pa

from dlr.data.conform import conformed
from dlr.data.schema import Schema, plain
from dlr.data.where import Filter
from dlr.errors import InputError

T = TypeVar("T")
FRAGMENT_ROWS = 2**18  # enough to dwarf the fixed cost of a block; small enough to share out
_PIECES = 256  # of a fragment: opening small files is work too, and must be shared out
_BLOCK_BYTES = 96 << 20  # of decoded columns
_LEAST_BLOCKS, _SMALL_BLOCK = 4, 2**16
_AHEAD = 8  # small remote files in flight; one at a time, a scan would be all latency
_BAND, _MOST_BANDS = 5, 16  # columns in each; and each opens the file, with all its columns


class Piece(Protocol):
    """Rows that lie together in one file or frame. Its text is the name that errors use."""

    @property
    def rows(self) -> int: ...

    @property
    def start(self) -> int: ...

    @property
    def partition(self) -> tuple[tuple[str, str | None], ...]: ...

    @property
    def fetch(self) -> Callable[[], Piece] | None:
        """For a small piece that is far away: brings it into memory."""

    @property
    def is_columnar(self) -> bool: ...

    def joined(self, other: Any) -> Piece | None:
        """One piece for both, if the other follows on directly."""

    def read(self, columns: Sequence[str], batch_rows: int, coded: Sequence[str]) -> Iterator[Any]:
        """Batches with those of the columns that it has."""


@dataclass(frozen=True)
class Reading:
    """What a scan reads of each fragment."""

    columns: Schema
    where: Filter | None = None
    filtered: Schema = field(default_factory=dict)  # the columns that the filter needs
    coded: tuple[str, ...] = ()  # text to read as a dictionary
    row_bytes: float = 8
    most_rows: int = FRAGMENT_ROWS  # in a block
    threads: int = 1  # for the bands of one fragment

    @property
    def block_rows(self) -> int:
        return int(np.clip(_BLOCK_BYTES // self.row_bytes, 256, self.most_rows))

    def over_bands(self, function: Callable[[Any], T], bands: Sequence[Any]) -> list[T]:
        if self.threads == 1:
            return list(map(function, bands))
        with ThreadPoolExecutor(self.threads) as pool:
            return list(pool.map(function, bands))

    def only(self, names: Iterable[str]) -> Reading:
        """Some of its columns, in the same blocks."""
        columns = {name: self.columns[name] for name in names}
        return replace(self, columns=columns, coded=tuple(c for c in self.coded if c in columns))


@dataclass(frozen=True)
class Batch:
    table: pa.Table
    first: int  # the number of its first row among those that pass the filter
    origins: tuple[tuple[object, int], ...]  # each file, with its number of rows here

    def origin(self, row: int) -> str:
        ends = np.cumsum([rows for _, rows in self.origins])
        return str(self.origins[min(int(np.searchsorted(ends, row, "right")), len(ends) - 1)][0])


@dataclass(frozen=True)
class Fragment:
    pieces: tuple[Piece, ...]
    rows: int  # that pass the filter; negative until they are counted
    first: int = 0

    def sizes(self, reading: Reading) -> list[int]:
        """The rows of each of its blocks."""
        blocks = max(1, -(-self.rows // reading.block_rows))
        size = -(-self.rows // blocks)
        return [min(size, max(0, self.rows - i * size)) for i in range(blocks)]

    def bands(self, columns: Sequence[T]) -> list[Sequence[T]]:
        """The columns in groups to read one after another, where that takes no longer.

        Each column that is being read takes about 3 MB, besides its values.
        """
        if not columns or not all(piece.is_columnar for piece in self.pieces):
            return [columns]
        size = max(_BAND, -(-len(columns) // _MOST_BANDS))
        return [columns[low : low + size] for low in range(0, len(columns), size)]

    def head(self, rows: int) -> Fragment:
        """Only the pieces that its first rows lie in, if no filter hides which those are."""
        ends = np.cumsum([piece.rows for piece in self.pieces])
        last = min(int(np.searchsorted(ends, rows)), len(ends) - 1)
        unfiltered = ends[-1] == self.rows
        return (
            Fragment(self.pieces[: last + 1], int(ends[last]), self.first) if unfiltered else self
        )

    def count(self, reading: Reading) -> int:
        return sum(table.num_rows for _, table in self._tables(reading, reading.block_rows))

    def batches(self, reading: Reading) -> Iterator[Batch]:
        sizes, first = self.sizes(reading), self.first
        tables = self._tables(reading, max(sizes[0], reading.block_rows // 2))
        origin, rest = self.pieces[0], pa.table({})
        for number, size in enumerate(sizes, 1):
            taken, origins, wanted = [], [], size
            while wanted:
                while not rest.num_rows:
                    del rest  # even when empty, it holds its batch's memory
                    origin, rest = next(tables, (origin, None))
                    if rest is None:
                        raise InputError(f"{self.pieces[0]}: its rows changed between two reads")
                taken.append(rest.slice(0, wanted))
                rest = rest.slice(taken[-1].num_rows)
                origins.append((origin, taken[-1].num_rows))
                wanted -= taken[-1].num_rows
            # Running the reader to its end lets it check that the file has not changed.
            if number == len(sizes) and rest.num_rows + sum(t.num_rows for _, t in tables):
                raise InputError(f"{self.pieces[0]}: its rows changed between two reads")
            yield Batch(_concatenated(taken, reading), first, tuple(origins))
            first += size

    def _tables(self, reading: Reading, batch_rows: int) -> Iterator[tuple[Piece, pa.Table]]:
        wanted = reading.columns | reading.filtered
        usual = None  # a schema that needs no conforming, which spares many small files the work
        for piece in _fetched_ahead(self.pieces):
            start = piece.start
            for batch in piece.read(list(wanted), batch_rows, reading.coded):
                if usual is not None and batch.schema == usual:
                    table = batch if type(batch) is pa.Table else pa.Table.from_batches([batch])
                else:
                    table = conformed(batch, wanted, dict(piece.partition), start, piece)
                    usual = table.schema if table.schema == batch.schema else usual
                start += table.num_rows
                if reading.where is not None:
                    table = table.filter(reading.where.mask(table))
                yield piece, table
                del batch, table  # before the next one is read


def _fetched_ahead(pieces: Sequence[Piece]) -> Iterator[Piece]:
    with ThreadPoolExecutor(_AHEAD) as pool:  # which starts no thread until it has work
        for low in range(0, len(pieces), _AHEAD):
            run = pieces[low : low + _AHEAD]
            futures = [pool.submit(piece.fetch) if piece.fetch else None for piece in run]
            for piece, future in zip(run, futures, strict=True):
                yield future.result() if future else piece


def _concatenated(tables: list[pa.Table], reading: Reading) -> pa.Table:
    if not tables:
        return pa.schema(reading.columns).empty_table()
    if any(table.schema != tables[0].schema for table in tables):  # dictionaries in some only
        schema = pa.schema((f.name, plain(f.type)) for f in tables[0].schema)
        tables = [table.cast(schema) for table in tables]
    return pa.concat_tables(tables)


def most_block_rows(fragments: Iterable[Fragment]) -> int:
    """A table of middling size gets smaller blocks, so that it uses several cores."""
    share = -(-sum(fragment.rows for fragment in fragments) // _LEAST_BLOCKS)
    return min(max(share, _SMALL_BLOCK), FRAGMENT_ROWS) if share > 0 else FRAGMENT_ROWS


def cut(pieces: Iterable[Piece], by_partition: bool = False) -> list[Fragment]:
    """Gather small pieces. With `by_partition`, one partition's cuts don't depend on another's."""
    runs: list[list[Piece]] = []
    rows = 0
    for piece in pieces:
        apart = by_partition and runs and piece.partition != runs[-1][-1].partition
        if not runs or apart or rows + piece.rows > FRAGMENT_ROWS or len(runs[-1]) == _PIECES:
            runs.append([piece])
            rows = 0
        elif both := runs[-1][-1].joined(piece):
            runs[-1][-1] = both
        else:
            runs[-1].append(piece)
        rows += piece.rows
    return numbered(Fragment(tuple(run), sum(p.rows for p in run)) for run in runs)


def numbered(fragments: Iterable[Fragment]) -> list[Fragment]:
    """Those that have rows, each with the number of its first."""
    result, first = [], 0
    for fragment in fragments:
        if fragment.rows:
            result.append(replace(fragment, first=first))
            first += fragment.rows
    return result
