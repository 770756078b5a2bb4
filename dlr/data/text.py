"""CSV and TSV files. Each is copied to Parquet once, and every scan then reads the copy."""

from __future__ import annotations

import re
import shutil
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from dlr.data import spelling
from dlr.data.fragments import FRAGMENT_ROWS
from dlr.data.listing import File, stamp_of
from dlr.data.storage import Location, failing_as, is_storage_fault
from dlr.errors import InputError, RunError, first_line

# Only the separator and the line ending are left to DuckDB. Its other guesses lose data without
# a word: it skips rows above a longer one, cuts text at a #, and picks an order for 01/02/2024.
# With store_rejects a bad line is reported, instead of making it settle for a single column.
_READ = """
    FROM read_csv('{source}', header = true, skip = {skip}, comment = '', quote = '"', escape = '"',
                  all_varchar = true, hive_partitioning = false, buffer_size = 8388608,
                  sample_size = 2048, store_rejects = true, rejects_limit = 100)
"""
_REJECT = "SELECT line, error_type, error_message FROM reject_errors ORDER BY line LIMIT 1"
_UNEVEN = "; the first line must name the columns, and each other line have one field for each"
_CAUSES = {
    "INVALID ENCODING": "is not UTF-8; save the file as UTF-8",
    "MISSING COLUMNS": "has too few fields" + _UNEVEN,
    "TOO MANY COLUMNS": "has too many fields" + _UNEVEN,
    "UNQUOTED VALUE": 'has a stray or unclosed quote; within quotes, write one as ""',
}
_CONFIG = {"threads": 1, "autoinstall_known_extensions": False}
_BATCH_ROWS = 2**13
_GROUP_BYTES = 32 << 20
COPYING_BYTES = 200e6  # for each file: DuckDB's buffers, and two groups as text and typed


@dataclass(frozen=True)
class Copying:
    folder: Callable[[], Path]  # gives one that lasts as long as the run
    at_once: int  # files


def parquet_copy(file: File, folder: Path, number: int) -> tuple[File, dict[str, bool]]:
    """The copy, and its columns with no values to show their type: whether each has markers."""
    source, copy = folder / f"{number}.csv", Location(str(folder / f"{number}.parquet"))
    types: dict[str, pa.DataType] = {}
    try:
        with failing_as(file.location):
            _unpack(file.location, source)
            while not (attempt := _attempt(_split(file.location, source), copy, types)).whole:
                types = attempt.types
    finally:
        source.unlink(missing_ok=True)
    blank = {name: name in attempt.filled for name, t in attempt.types.items() if t == pa.null()}
    return File(copy, stamp_of(copy.info()), file.partition), blank


@dataclass
class _Copy:
    """Rows are written in the types seen so far. If a type then widens, it must be made again."""

    path: str
    types: dict[str, pa.DataType]
    filled: set[str] = field(default_factory=set)  # the columns with a field that is not empty
    whole: bool = True
    writer: pq.ParquetWriter | None = None

    def add(self, fields: pa.Table) -> None:
        values = {}
        for name, text in zip(fields.column_names, fields.columns, strict=True):
            so_far = self.types.get(name, pa.null())
            self.types[name], values[name] = spelling.read(text.combine_chunks(), so_far)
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


def _attempt(groups: Iterator[pa.Table], to: Location, types: dict[str, pa.DataType]) -> _Copy:
    """Each group is typed and written while the next is split."""
    with closing(_Copy(to.path, types)) as copy, ThreadPoolExecutor(1) as pool:
        adding = pool.submit(copy.add, next(groups))
        for group in groups:
            adding.result()
            adding = pool.submit(copy.add, group)
        adding.result()
    return copy


def _unpack(location: Location, source: Path) -> None:
    """Fetched and unpacked, under a name that DuckDB can't take for a glob."""
    try:
        with location.system.open_input_stream(location.path) as stream, source.open("wb") as plain:
            shutil.copyfileobj(stream, plain, 1 << 20)
    except OSError as error:
        if is_storage_fault(error):
            raise
        raise InputError(f"{location}: can't be unpacked: {first_line(error)}") from error
    if not source.stat().st_size:
        raise InputError(f"{location}: the file is empty, without even a header")


def _split(location: Location, source: Path) -> Iterator[pa.Table]:
    """The fields as text, in groups of rows."""
    import duckdb

    query = _READ.format(source=str(source).replace("'", "''"), skip=_blank_lines(location, source))
    try:
        with duckdb.connect(config=dict(_CONFIG)) as database:
            yield from _groups(database.sql(query).to_arrow_reader(_BATCH_ROWS))
            reject = database.execute(_REJECT).fetchone()
    except (duckdb.Error, OSError, UnicodeDecodeError) as error:  # Arrow passes them on as OSError
        if str(error).startswith("IO Error"):
            raise RunError(f"{location}: {_cause(error, source)}") from error
        raise InputError(f"{location}: can't be read as CSV: {_cause(error, source)}") from error
    if reject:
        line, kind, message = reject
        cause = _CAUSES.get(kind, f"can't be read: {message}")
        raise InputError(f"{location}: line {line:,} {cause}")


def _blank_lines(location: Location, source: Path) -> int:
    """Above the header. DuckDB would read it as data after them, and drop it if it isn't UTF-8."""
    try:
        with source.open(encoding="utf-8-sig") as lines:
            return next((number for number, line in enumerate(lines) if line.strip()), 0)
    except UnicodeDecodeError:
        raise InputError(f"{location} {_CAUSES['INVALID ENCODING']}") from None


def _groups(reader: pa.RecordBatchReader) -> Iterator[pa.Table]:
    """At least one, even with no rows."""
    batches: list[pa.RecordBatch] = []
    size = rows = 0
    for batch in reader:
        if size >= _GROUP_BYTES or rows >= FRAGMENT_ROWS:
            yield pa.Table.from_batches(batches)
            batches, size, rows = [], 0, 0
        batches.append(batch)
        size, rows = size + batch.nbytes, rows + batch.num_rows
    yield pa.Table.from_batches(batches, reader.schema)


def _cause(error: Exception, source: Path) -> str:
    if re.search("Error when sniffing|reached an invalid state", str(error)):
        return "look for a stray or unclosed quote, mixed line endings, or text that is not UTF-8"
    head = re.split(r"\n\s*(?:Possible|The search space|file =)", str(error))[0]
    return " ".join(head.replace(f' "{source}"', "").split())[:300]
