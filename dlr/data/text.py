"""CSV and TSV files. DuckDB copies each to Parquet once, and every scan then reads the copy."""

from __future__ import annotations

import re
import shutil
from pathlib import Path

import pyarrow.parquet as pq

from dlr.data.listing import File, stamp_of
from dlr.data.storage import Location, failing_as
from dlr.errors import InputError, RunError

# Without BOOLEAN, so that yes and no stay the levels that the user wrote.
_TYPES = ["BIGINT", "DOUBLE", "DATE", "TIMESTAMP", "VARCHAR"]
_COPY = """
    COPY (FROM read_csv($source, header = true, sample_size = -1, hive_partitioning = false,
                        auto_type_candidates = $types, nullstr = ['', 'NA', 'NULL', '\\N'],
                        allow_quoted_nulls = false, dateformat = '%Y-%m-%d',
                        timestampformat = NULL))
    TO $copy (FORMAT parquet)
"""
_MEMORY = "256MB"


def parquet_copy(file: File, folder: Path, number: int) -> File:
    import duckdb

    source, copy = folder / f"{number}.csv", Location(str(folder / f"{number}.parquet"))
    location = file.location
    with (
        failing_as(location),
        location.system.open_input_stream(location.path) as stream,
        source.open("wb") as plain,  # fetched and unpacked, under a name that is no glob
    ):
        shutil.copyfileobj(stream, plain, 1 << 20)
    config = {"memory_limit": _MEMORY, "temp_directory": str(folder), "threads": 2}
    try:
        with duckdb.connect(config=config) as database:  # type: ignore[arg-type]
            database.execute(_COPY, {"source": str(source), "copy": copy.path, "types": _TYPES})
    except duckdb.IOException as error:
        raise RunError(f"{location}: {_cause(error, source)}") from error
    except duckdb.Error as error:
        raise InputError(f"{location}: can't be read as CSV: {_cause(error, source)}") from error
    finally:
        source.unlink()
    return File(copy, stamp_of(copy.info()), file.partition)


def empty_columns(copy: File) -> list[str]:
    """DuckDB calls a column with no values text, which would clash with numbers in other files."""
    footer = pq.read_metadata(copy.location.path)
    groups = [footer.row_group(i) for i in range(footer.num_row_groups)]
    return [
        name
        for i, name in enumerate(footer.schema.names)
        if all(group.column(i).statistics.null_count == group.num_rows for group in groups)
    ]


def _cause(error: Exception, source: Path) -> str:
    head = re.split(r"\n\s*(?:Possible|The search space|file =)", str(error))[0]
    return " ".join(head.replace(f' "{source}"', "").split())[:300]
