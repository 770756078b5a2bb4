"""CSV and TSV files. Each is copied to Parquet once, and every scan then reads the copy."""

from __future__ import annotations

import re
import shutil
from collections.abc import Iterable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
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
                  store_rejects = true, rejects_limit = 100)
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


def parquet_copy(file: File, folder: Path, number: int) -> tuple[File, dict[str, bool]]:
    """The copy, and its columns with no values to show their type: whether each has markers."""
    source, fields = folder / f"{number}.csv", folder / f"{number}.arrows"
    copy = Location(str(folder / f"{number}.parquet"))
    try:
        with failing_as(file.location), ThreadPoolExecutor(pa.cpu_count()) as pool:
            _unpack(file.location, source)
            types = _split(file.location, source, fields, pool)
            source.unlink()
            blank = {name: False for name, type_ in types.items() if type_ == pa.null()}
            stored = pa.schema((n, pa.string() if t == pa.null() else t) for n, t in types.items())
            texts = [field.name for field in stored if field.type == pa.string()]
            with pq.ParquetWriter(copy.path, stored, use_dictionary=texts) as writer:
                for table in _groups(fields):
                    blank |= {name: True for name in blank if table[name].null_count < len(table)}
                    columns = pool.map(spelling.typed, table.columns, types.values())
                    writer.write_table(pa.table(list(columns), schema=stored))
    finally:
        source.unlink(missing_ok=True)
        fields.unlink(missing_ok=True)
    return File(copy, stamp_of(copy.info()), file.partition), blank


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


def _split(
    location: Location, source: Path, fields: Path, pool: Executor
) -> dict[str, pa.DataType]:
    """Writes the fields as text, and returns the type that each column turns out to have."""
    import duckdb

    query = _READ.format(source=str(source).replace("'", "''"), skip=_blank_lines(location, source))
    try:
        with duckdb.connect(config=dict(_CONFIG)) as database:
            rows = database.sql(query).to_arrow_reader(_BATCH_ROWS)
            types: Iterable[pa.DataType] = [pa.null()] * len(rows.schema)
            with pa.ipc.new_stream(str(fields), rows.schema) as writer:
                for batch in rows:
                    # Not awaited until the next batch has been split.
                    types = pool.map(spelling.type_of, batch.columns, list(types))
                    writer.write_batch(batch)
            reject = database.execute(_REJECT).fetchone()
    except duckdb.IOException as error:
        raise RunError(f"{location}: {_cause(error, source)}") from error
    except (duckdb.Error, UnicodeDecodeError) as error:
        raise InputError(f"{location}: can't be read as CSV: {_cause(error, source)}") from error
    if reject:
        line, kind, message = reject
        cause = _CAUSES.get(kind, f"can't be read: {message}")
        raise InputError(f"{location}: line {line:,} {cause}")
    return dict(zip(rows.schema.names, types, strict=True))


def _blank_lines(location: Location, source: Path) -> int:
    """Above the header. DuckDB would read it as data after them, and drop it if it isn't UTF-8."""
    try:
        with source.open(encoding="utf-8-sig") as lines:
            return next((number for number, line in enumerate(lines) if line.strip()), 0)
    except UnicodeDecodeError:
        raise InputError(f"{location} {_CAUSES['INVALID ENCODING']}") from None


def _groups(fields: Path) -> Iterator[pa.Table]:
    with pa.OSFile(str(fields)) as stream:
        batches, size, rows = [], 0, 0
        for batch in pa.ipc.open_stream(stream):
            batches.append(batch)
            size, rows = size + batch.nbytes, rows + batch.num_rows
            if size >= _GROUP_BYTES or rows >= FRAGMENT_ROWS:
                yield pa.Table.from_batches(batches)
                batches, size, rows = [], 0, 0
        if batches:
            yield pa.Table.from_batches(batches)


def _cause(error: Exception, source: Path) -> str:
    if "Error when sniffing" in str(error):
        return "look for a stray or unclosed quote, mixed line endings, or text that is not UTF-8"
    head = re.split(r"\n\s*(?:Possible|The search space|file =)", str(error))[0]
    return " ".join(head.replace(f' "{source}"', "").split())[:300]
