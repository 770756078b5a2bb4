"""The peers' shared encoder: Parquet to arrays, as fast as Arrow and NumPy allow.

Work is split by column over all cores (both libraries release the GIL), and each column is
dropped once it is encoded, so the raw table is never in memory as a whole, unless it comes
as CSV or in a great many files.
"""

import os
import zlib
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import DTypeLike, NDArray
from pyarrow import csv
from scipy.sparse import csr_matrix

from bench.datasets import TARGET
from bench.problem import CROSSED_BINS, HASH_BITS

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
BINS = 32  # dlr's default
EDGE_SAMPLE = 200_000  # rows: enough to place each edge within about 0.1% of its quantile
MANY_FILES = 100  # from here, opening every file again for each column costs more than it saves
STRIP_ROWS = 4096  # columns are interleaved into rows a strip at a time, to stay in cache

Item = TypeVar("Item")
Result = TypeVar("Result")
Floats = NDArray[np.floating]


@dataclass(frozen=True)
class Coded:
    """A one-hot term: the level of each row, and how many levels there are."""

    codes: NDArray[np.int32]
    levels: int
    key: Any = None  # the edges or the dictionary, to encode other rows alike


@dataclass(frozen=True)
class Source:
    """A folder of data files, and whether its numbers are to be binned or used as they are."""

    folder: Path
    binned: bool
    hashed: str | None = None
    test: Path | None = None  # rows to score the model on, after the clock has stopped
    crosses: Sequence[Sequence[str]] = ()
    keys: dict[str, Any] = field(default_factory=dict)  # by column, as training found them

    def load(self) -> Any:
        """The input as its user holds it. What is to be in memory is read once, and kept."""
        return self.folder

    def target(self, dtype: DTypeLike) -> Floats:
        return np.asarray(self._read(TARGET).to_numpy(), dtype)

    def terms(self) -> list[Coded]:
        _ = self._whole  # read before the threads start, or each might read it
        terms = dict(zip(self.features(), _on_all_cores(self._term, self.features()), strict=True))

        def cross(pair: Sequence[str]) -> Coded:
            a, b = (terms[name] for name in pair)
            b = self._term(pair[1], CROSSED_BINS) if isinstance(b.key, np.ndarray) else b
            return Coded(a.codes * b.levels + b.codes, a.levels * b.levels)

        return [*terms.values(), *_on_all_cores(cross, self.crosses)]

    def numbers(self, dtype: DTypeLike) -> Floats:
        """The columns as they are, in column-major order, which needs no transposing."""
        names = self.features()
        rows = sum(pq.read_metadata(path).num_rows for path in self._files())
        matrix = np.empty((rows, len(names)), dtype, order="F")

        def fill(index: int) -> None:
            chunks = [chunk.to_numpy() for chunk in self._read(names[index]).chunks]
            np.concatenate(chunks, out=matrix[:, index])

        _on_all_cores(fill, range(len(names)))
        return matrix

    def matrix(self, dtype: DTypeLike) -> csr_matrix | Floats:
        """The model's columns, in the forms that scikit-learn and its imitators take."""
        return _one_hot(self.terms(), dtype) if self.binned else self.numbers(dtype)

    def _term(self, name: str, bins: int = BINS) -> Coded:
        column = self._read(name)
        if pa.types.is_string(column.type) or pa.types.is_large_string(column.type):
            column = column.dictionary_encode()
        if pa.types.is_dictionary(column.type):
            merged = column.combine_chunks()  # which also unifies the files' dictionaries
            return _hash(merged) if name == self.hashed else _levels(merged, self.keys.get(name))
        return _bin(column.to_numpy(), bins, self.keys.get(name))

    def _read(self, name: str) -> pa.ChunkedArray:
        if self._whole is not None:
            return self._whole[name]
        # Text arrives as Parquet's own dictionaries, so most strings are never materialised.
        chunks = []
        for path in self._files():
            with pq.ParquetFile(path, read_dictionary=[name]) as file:
                chunks += file.read([name], use_threads=False).column(0).chunks
        return pa.chunked_array(chunks)

    @cached_property
    def _whole(self) -> pa.Table | None:
        if texts := sorted(self.folder.glob("*.csv")):
            return pa.concat_tables(map(csv.read_csv, texts))
        if len(self._files()) < MANY_FILES:
            return None
        return pq.read_table(self.folder).combine_chunks()

    def features(self) -> list[str]:
        schema = pq.read_schema(self._files()[0]) if self._whole is None else self._whole.schema
        return [name for name in schema.names if name != TARGET]

    def _files(self) -> list[Path]:
        return sorted(self.folder.glob("*.parquet"))


def _levels(column: pa.DictionaryArray, trained: pa.Array | None) -> Coded:
    if trained is not None:  # the scored rows have no nulls, and no new levels
        places = pc.index_in(column.dictionary, trained)
        return Coded(places.take(column.indices).to_numpy(), len(trained))
    known = len(column.dictionary)
    if not column.null_count:
        return Coded(column.indices.to_numpy(), known, column.dictionary)
    return Coded(column.indices.fill_null(known).to_numpy(), known + 1)


def _hash(column: pa.DictionaryArray) -> Coded:
    """Each distinct value is hashed once."""
    hashes = [zlib.crc32(value.encode()) for value in column.dictionary.to_pylist()]
    buckets = (np.array(hashes) % 2**HASH_BITS).astype(np.int32)
    return Coded(buckets[column.indices.to_numpy()], 2**HASH_BITS)


def _bin(values: NDArray[np.number], bins: int, edges: NDArray[np.number] | None) -> Coded:
    if edges is None:
        sample = values[:: max(1, len(values) // EDGE_SAMPLE)]
        quantiles = np.nanquantile(sample, np.arange(1, bins) / bins, method="lower")
        edges = np.unique(quantiles).astype(values.dtype)
        if np.isnan(values).any():
            edges = np.append(
                edges, values.dtype.type("nan")
            )  # sorts last: the missing values' bin
    codes = np.searchsorted(edges, values, side="right").astype(np.int32)
    return Coded(codes, len(edges) + 1, edges)


def _one_hot(terms: list[Coded], dtype: DTypeLike) -> csr_matrix:
    """Every row has one entry for each term, so CSR can be laid out with no sorting."""
    rows, width = len(terms[0].codes), len(terms)
    starts = np.cumsum([0, *(term.levels for term in terms)], dtype=np.int32)
    indices = np.empty((rows, width), np.int32)

    def fill(first: int) -> None:
        strip = slice(first, first + STRIP_ROWS)
        codes = np.stack([term.codes[strip] for term in terms])
        np.add(codes.T, starts[:-1], out=indices[strip])

    _on_all_cores(fill, range(0, rows, STRIP_ROWS))
    row_starts = np.arange(0, indices.size + 1, width)
    matrix = csr_matrix(
        (np.ones(indices.size, dtype), indices.ravel(), row_starts), shape=(rows, starts[-1])
    )
    matrix.has_canonical_format = True  # spares the peer a scan to find that out
    return matrix


def _on_all_cores(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    with ThreadPoolExecutor(CORES) as pool:
        results = list(pool.map(function, items))
    pa.default_memory_pool().release_unused()  # or Arrow's spare pages count towards the peak
    return results
