"""CSV and TSV files. Each is copied to Parquet once, and every scan then reads the copy."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from dlr.data import fields, spelling
from dlr.data.listing import File, stamp_of
from dlr.data.storage import Location, failing_as

COPYING_BYTES = 200e6  # for each file: DuckDB's buffers, and two groups as text and typed


@dataclass(frozen=True)
class Copying:
    folder: Callable[[], Path]  # gives one that lasts as long as the run
    at_once: int  # files
    texts: Collection[str] = ()  # columns that are known to be text, whatever their values


@dataclass(frozen=True)
class Copy:
    stored: File
    types: dict[str, pa.DataType]  # null for a column with no value to show its type
    marked: tuple[str, ...]  # those of them that hold NA and the like

    @property
    def typed(self) -> list[str]:
        """The columns that are no longer stored as they were written."""
        return [name for name, type_ in self.types.items() if type_ not in (pa.null(), pa.string())]


def copies(files: list[File], copying: Copying) -> dict[File, Copy]:
    """A column that is text in one of the files is text in all, as if they were one file."""
    if not files:
        return {}
    folder = copying.folder()
    stems = {file: folder / str(number) for number, file in enumerate(files)}

    def copied(some: list[File], texts: Collection[str]) -> dict[File, Copy]:
        with ThreadPoolExecutor(copying.at_once) as pool:
            return dict(zip(some, pool.map(lambda f: _copy(f, stems[f], texts), some), strict=True))

    found = copied(files, copying.texts)
    texts = {*copying.texts, *_text_columns(found.values())}
    mistyped = [file for file in files if not texts.isdisjoint(found[file].typed)]
    return found | copied(mistyped, texts)


def _text_columns(found: Iterable[Copy]) -> list[str]:
    types = defaultdict(set)
    for copy in found:
        for name, type_ in copy.types.items():
            types[name].add(type_)
    return [name for name, own in types.items() if spelling.only_text_holds(own)]


def _copy(file: File, stem: Path, texts: Collection[str]) -> Copy:
    source, copy = stem.with_suffix(".csv"), Location(str(stem.with_suffix(".parquet")))
    known = dict.fromkeys(texts, pa.string())
    try:
        with failing_as(file.location):
            fields.unpack(file.location, source)
            while not (made := _attempt(fields.split(file.location, source), copy, known)).whole:
                known = made.types
    finally:
        source.unlink(missing_ok=True)
    marked = tuple(n for n, type_ in made.types.items() if type_ == pa.null() and n in made.filled)
    return Copy(File(copy, stamp_of(copy.info()), file.partition), made.types, marked)


@dataclass
class _Draft:
    """Rows are written in the types seen so far. If a type then widens, it must be made again."""

    path: str
    types: dict[str, pa.DataType]
    filled: set[str] = field(default_factory=set)  # the columns with a field that is not empty
    whole: bool = True
    writer: pq.ParquetWriter | None = None

    def add(self, group: pa.Table) -> None:
        self.types = {name: self.types.get(name, pa.null()) for name in group.column_names}
        values = {}
        for name, text in zip(group.column_names, group.columns, strict=True):
            self.types[name], values[name] = spelling.read(text.combine_chunks(), self.types[name])
            if text.null_count < len(text):
                self.filled.add(name)
        table = pa.table(values)
        if self.writer is None:
            texts = [name for name in values if table[name].type == pa.string()]
            self.writer = pq.ParquetWriter(
                self.path, table.schema, use_dictionary=texts, compression="none"
            )
        self.whole &= table.schema == self.writer.schema
        if self.whole:
            self.writer.write_table(table)

    def close(self) -> None:
        if self.writer:
            self.writer.close()


def _attempt(groups: Iterator[pa.Table], to: Location, types: dict[str, pa.DataType]) -> _Draft:
    """Each group is typed and written while the next is split."""
    with closing(_Draft(to.path, types)) as copy, ThreadPoolExecutor(1) as pool:
        adding = pool.submit(copy.add, next(groups))
        for group in groups:
            adding.result()
            adding = pool.submit(copy.add, group)
        adding.result()
    return copy
