"""Parquet files: their footers, and runs of their row groups."""

from __future__ import annotations

import hashlib
import pickle
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from dlr.data.listing import File, stamp_of
from dlr.data.schema import Schema, columns_of, kind
from dlr.data.storage import Location, failing_as, is_storage_fault
from dlr.errors import InputError, RunError, first_line

# Text that takes fewer bytes a row than this is all dictionary codes (plain text needs 4 for
# the length alone). Reading it as such is several times faster; otherwise several times slower.
_DICTIONARY_BYTES = 4.5
_BUFFER_BYTES = 1 << 18  # for each column
_DICTIONARY_ROWS = (
    2048  # in smaller row groups, unifying their dictionaries costs more than it saves
)
_LONG_COLUMN = 2**16  # rows, beside which opening the file again costs nothing
_FEW_GROUPS = 4  # whose footer is quick to parse
_STREAM_BYTES = 64 << 20  # a larger row group is streamed, not fetched whole
_SMALL_BYTES = 2 << 20  # fetching this much from an object store takes no longer than asking
_MAX_TEXT_BYTES = 32  # what to allow for a text value, where the footer shows only its code


@dataclass(frozen=True)
class RowGroups:
    """Some row groups of one file: a piece of a fragment."""

    file: File
    stored: File  # the same, unless `file` is CSV and this is its Parquet copy
    groups: tuple[int, ...]
    rows: int
    start: int  # the number of its first row in the source, before any filter
    group_bytes: int  # of the file's largest row group
    texts: frozenset[str]  # the file's columns that can be read as a dictionary
    digest: bytes | None  # of the footer, if that is too long to parse for each read
    content: bytes | None = field(default=None, repr=False)  # the whole file, once fetched

    def __str__(self) -> str:
        return str(self.file.location)

    @property
    def partition(self) -> tuple[tuple[str, str | None], ...]:
        return self.file.partition

    @property
    def is_columnar(self) -> bool:
        return not self.stored.location.root and self.rows >= _LONG_COLUMN * len(self.groups)

    def joined(self, other: Any) -> RowGroups | None:
        if other.file is not self.file or other.start != self.start + self.rows:
            return None
        return replace(self, groups=self.groups + other.groups, rows=self.rows + other.rows)

    @property
    def fetch(self) -> Callable[[], RowGroups] | None:
        small = self.stored.location.root and self.stored.stamp[0] <= _SMALL_BYTES
        return self._fetched if small else None

    def _fetched(self) -> RowGroups:
        with self._unchanged():
            return replace(self, content=self.stored.location.read())

    @contextmanager
    def _opened(self) -> Iterator[Any]:
        if self.content is not None:
            yield pa.BufferReader(self.content)
            return
        with self._unchanged(), _open(self.stored.location) as handle:
            yield handle

    def read(self, columns: Sequence[str], batch_rows: int, coded: Sequence[str]) -> Iterator[Any]:
        with _reading(self.file.location), self._opened() as handle:
            remote = bool(self.stored.location.root) and self.content is None
            reader = pq.ParquetFile(
                handle,
                metadata=_long_footer(self.stored, self.digest) if self.digest else None,
                read_dictionary=[name for name in coded if name in self.texts],
                pre_buffer=remote and self.group_bytes < _STREAM_BYTES,
                buffer_size=_BUFFER_BYTES if self.group_bytes > _BUFFER_BYTES else 0,
                coerce_int96_timestamp_unit="us",
                page_checksum_verification=True,
            )
            rows = 0
            batch_rows = min(batch_rows, self.rows)  # Arrow reserves room for a whole batch
            for group in self.groups:  # a batch can't span the dictionaries of two
                for batch in reader.iter_batches(batch_rows, [group], columns, use_threads=False):
                    rows += batch.num_rows
                    yield batch
                    del batch  # before the next one is read
            if rows != self.rows:
                raise pa.ArrowInvalid(f"it has {rows:,} rows where its footer says {self.rows:,}")

    @contextmanager
    def _unchanged(self) -> Iterator[None]:
        """Checked after the read, so that a change at any moment before it is seen."""
        try:
            yield
        except Exception:
            self._check()
            raise
        self._check()

    def _check(self) -> None:
        info = self.stored.location.info()
        if not info.is_file:
            raise RunError(f"{self}: the file vanished during the run; run again")
        (size, time), (old_size, old_time) = stamp_of(info), self.stored.stamp
        # An object store lists times more finely than it reports them for one object.
        if size != old_size or abs(time - old_time) > (
            10**9 - 1 if self.stored.location.root else 0
        ):
            raise RunError(f"{self}: the file changed during the run; run again")


@dataclass(frozen=True)
class Footer:
    """What planning needs to know of a file. The footer itself would take far more memory."""

    file: File
    stored: File
    schema: Schema
    group_rows: list[int]
    ranges: list[dict[str, tuple[Any, Any]]]  # for each row group, of the columns asked for
    digest: bytes
    group_bytes: int
    texts: frozenset[str]
    marked: tuple[str, ...] = ()  # columns of a CSV file that hold only NA and the like

    def piece(self, group: int, start: int) -> RowGroups:
        digest = self.digest if len(self.group_rows) > _FEW_GROUPS else None
        where = self.file, self.stored, (group,), self.group_rows[group], start
        return RowGroups(*where, self.group_bytes, self.texts, digest)


def read_footer(file: File, stored: File, ranged: Sequence[str], known: dict[bytes, Any]) -> Footer:
    """`known` has what was found of earlier files' schemas, which most files share."""
    with _reading(file.location), _open(stored.location) as handle:
        reader = pq.ParquetReader()
        reader.open(handle, coerce_int96_timestamp_unit="us", arrow_extensions_enabled=True)
        footer, fields = reader.metadata, reader.schema_arrow
        if b"dlr" in (footer.metadata or {}):
            raise InputError(f"{file.location} is a dlr model, not data")
        if (key := fields.remove_metadata().serialize().to_pybytes()) not in known:
            schema = columns_of(fields, file.location)
            paths = [".".join(path) for path in reader.column_paths]
            leaves = [i for i, path in enumerate(paths) if path in ranged]
            known[key] = schema, leaves, frozenset(p for p in paths if p in schema)
        schema, leaves, texts = known[key]
        groups = [footer.row_group(i) for i in range(footer.num_row_groups)]
        ranges = [dict(filter(None, (_range(g.column(i)) for i in leaves))) for g in groups]
        digest = hashlib.sha256(pickle.dumps(footer, protocol=4)).digest()
        largest = max((group.total_byte_size for group in groups), default=0)
        return Footer(
            file, stored, schema, [g.num_rows for g in groups], ranges, digest, largest, texts
        )


@lru_cache(maxsize=4)
def _long_footer(stored: File, digest: bytes) -> pq.FileMetaData:
    """Parsing it again for each row group would take time in proportion to their square."""
    with _open(stored.location) as handle:
        return pq.read_metadata(handle)


def _range(chunk: Any) -> tuple[str, tuple[Any, Any]] | None:
    try:
        stats = chunk.statistics
        ends = (stats.min, stats.max) if stats is not None and stats.has_min_max else None
    except (ValueError, OverflowError):  # such as text that was cut within a letter
        return None
    return (chunk.path_in_schema, ends) if ends and ends[0] <= ends[1] else None


def column_sizes(footer: Footer) -> tuple[dict[str, float], list[str]]:
    """Bytes a row that each column takes once read, and the text to read as a dictionary."""
    sizes: dict[str, float] = {}
    coded = []
    with _reading(footer.file.location), _open(footer.stored.location) as handle:
        rows = max(footer.group_rows)
        group = pq.read_metadata(handle).row_group(footer.group_rows.index(rows))
    for chunk in map(group.column, range(group.num_columns)):
        path, size = chunk.path_in_schema, chunk.total_uncompressed_size / rows
        if path not in footer.schema:  # a leaf within a list
            name = next((n for n in footer.schema if path.startswith(n + ".")), path)
            sizes[name] = sizes.get(name, 0) + size + _MAX_TEXT_BYTES * chunk.num_values / rows
            continue
        sizes[path] = size
        if kind(footer.schema[path]) == "text" and chunk.physical_type == "BYTE_ARRAY":
            if chunk.has_dictionary_page and size < _DICTIONARY_BYTES and rows >= _DICTIONARY_ROWS:
                coded.append(path)
            else:
                sizes[path] += _MAX_TEXT_BYTES
    return sizes, coded


def _open(location: Location) -> Any:
    return location.system.open_input_file(location.path)


@contextmanager
def _reading(location: Location) -> Iterator[None]:
    try:
        yield
    except (OSError, pa.ArrowException) as error:
        if is_storage_fault(error):
            with failing_as(location):
                raise
        cause = first_line(error)
        if "magic bytes" in cause or "file size is" in cause:
            cause = (
                "it is cut short, or is not Parquet (a CSV file's name must end in .csv or .tsv)"
            )
        raise InputError(f"{location}: can't be read: {cause}") from error
