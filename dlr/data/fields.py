"""Splitting a CSV or TSV file into fields of text, which DuckDB does."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa

from dlr.data.fragments import FRAGMENT_ROWS
from dlr.data.storage import Location, is_storage_fault
from dlr.errors import InputError, RunError, first_line

# Only the separator and the line ending are left to DuckDB. Its other guesses lose data without
# a word: it skips rows above a longer one, cuts text at a #, and picks an order for 01/02/2024.
# Its parallel reader guesses where a row starts, and a line break within quotes can mislead it.
_READ = """
    FROM read_csv('{source}', header = true, skip = {skip}, comment = '', quote = '"', escape = '"',
                  all_varchar = true, hive_partitioning = false, buffer_size = 8388608,
                  parallel = false, sample_size = 2048, store_rejects = true,
                  rejects_limit = 100{separator})
    WHERE #1 IS DISTINCT FROM '{end}'
"""
# The serial reader drops all that follows an unclosed quote. So the copy gets one more line, which
# is then a stray quote, and otherwise a short line that is known by its text.
_END = 'end"of the file'
_REJECT = f"""
    SELECT line, error_type, error_message FROM reject_errors
    WHERE trim(csv_line, chr(10) || chr(13)) != '{_END}' ORDER BY line LIMIT 1
"""
_UNEVEN = "; the first line must name the columns, and each other line have one field for each"
_CAUSES = {
    "INVALID ENCODING": "is not UTF-8; save the file as UTF-8",
    "MISSING COLUMNS": "has too few fields" + _UNEVEN,
    "TOO MANY COLUMNS": "has too many fields" + _UNEVEN,
    "UNQUOTED VALUE": 'has a stray or unclosed quote; within quotes, write one as ""',
}
_GARBLED = "look for a stray or unclosed quote, mixed line endings, or text that is not UTF-8"
_CODECS = {"gz": "gzip", "zst": "zstd", "bz2": "bz2", "lz4": "lz4"}
_LINE_BYTES = 4 << 20  # DuckDB can drop a far longer line without a word
_CONFIG = {"threads": 1, "autoinstall_known_extensions": False}
_BATCH_ROWS = 2**13
_GROUP_BYTES = 32 << 20


def unpack(location: Location, source: Path) -> None:
    """Fetched and unpacked, under a name that DuckDB can't take for a glob."""
    ending, last = b"", b""
    codec = _CODECS.get(location.name.lower().rpartition(".")[2])
    try:
        with (
            location.system.open_input_stream(location.path, codec) as stream,
            source.open("wb") as plain,
        ):
            while chunk := stream.read(_LINE_BYTES):
                if len(chunk) == _LINE_BYTES and b"\n" not in chunk and b"\r" not in chunk:
                    raise InputError(f"{location}: a line is past the limit of 4 MB")
                plain.write(chunk)
                ending, last = ending or _line_ending(chunk), chunk[-1:]
            plain.write((b"" if last in b"\r\n" else ending) + _END.encode())
    except OSError as error:
        if is_storage_fault(error):
            raise
        raise InputError(f"{location}: can't be unpacked: {first_line(error)}") from error
    if not last:
        raise InputError(f"{location}: the file is empty, without even a header")


def _line_ending(start: bytes) -> bytes:
    found = re.match(rb'(?:"[^"]*"|[^\r\n])*+(\r\n?|\n)', start)
    return found[1] if found else b"\n"


def split(location: Location, source: Path) -> Iterator[pa.Table]:
    """The fields as text, in groups of rows."""
    import duckdb

    skip, header = _header(location, source)
    tabs = ", delim = '\t'" if ".tsv" in location.name.lower() and "\t" in header else ""
    query = _READ.format(source=str(source).replace("'", "''"), skip=skip, separator=tabs, end=_END)
    try:
        with duckdb.connect(config=dict(_CONFIG)) as database:
            rows = database.sql(query)
            # Where a bad line fits no separator, DuckDB settles for a single column.
            if len(rows.columns) == 1 and re.match(r'[^"]*[,;|\t]', header):
                raise InputError(f"{location}: can't be read as CSV: {_GARBLED}")
            yield from _groups(rows.to_arrow_reader(_BATCH_ROWS))
            reject = database.execute(_REJECT).fetchone()
    except (duckdb.Error, OSError, UnicodeDecodeError) as error:  # Arrow passes them on as OSError
        if str(error).startswith("IO Error"):
            raise RunError(f"{location}: {_cause(error, source)}") from error
        raise InputError(f"{location}: can't be read as CSV: {_cause(error, source)}") from error
    if reject:
        line, kind, message = reject
        cause = _CAUSES.get(kind, f"can't be read: {message}")
        raise InputError(f"{location}: line {line:,} {cause}")


def _header(location: Location, source: Path) -> tuple[int, str]:
    """With the blank lines above it. DuckDB would read it as data after them, or if not UTF-8."""
    try:
        with source.open(encoding="utf-8-sig") as lines:
            return next((found for found in enumerate(lines) if found[1].strip()), (0, ""))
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
        return _GARBLED
    head = re.split(r"\n\s*(?:Possible|The search space|file =)", str(error))[0]
    return " ".join(head.replace(f' "{source}"', "").split())[:300]
