"""Where SQL dialects differ in ways that SQLGlot does not translate."""

from __future__ import annotations

from dataclasses import dataclass

_ISO_WEEK = {day: day - 1 for day in range(1, 8)}  # the dialect's number, and ours from Monday
_US_WEEK = {day: (day - 2) % 7 for day in range(1, 8)}
_NAN_IS_EQUAL = "NULLIF(:x, CAST('NaN' AS DOUBLE PRECISION))"
_ZONED = "(:x AT TIME ZONE :y)"


@dataclass(frozen=True)
class Dialect:
    """Templates in the dialect itself. None means that it has no exact way."""

    without_nan: str
    weekday: str
    weekdays: dict[int, int]
    in_zone: str | None
    contains: str | None
    hour: str = "EXTRACT(HOUR FROM :x)"
    month: str = "EXTRACT(MONTH FROM :x)"
    date: str = "CAST(:x AS DATE)"
    decimal: str = "CAST(:x AS DOUBLE PRECISION)"
    has_structs: bool = True
    # Without a fence these planners copy each step into the next, which grows exponentially.
    fenced: bool = False
    most_columns: int | None = None
    loose_floats: bool = False  # it may read a short decimal as the float next to the nearest
    plain_names: bool = False  # results can't be named with brackets, commas and the like
    folds_case: bool = True  # even of quoted names
    infinity: str | None = None  # where a cast of the word does not give it


DIALECTS = {
    "duckdb": Dialect(
        # Parquet's statistics leave NaN out, so DuckDB would drop any direct test for it.
        "CASE WHEN ISFINITE(:x) OR ISINF(:x) THEN :x END",
        "EXTRACT(ISODOW FROM :x)",
        _ISO_WEEK,
        _ZONED,
        "LIST_CONTAINS(:x, :y)",
        decimal="CAST(CAST(:x AS TEXT) AS DOUBLE)",  # the direct cast can be off in the last place
    ),
    "postgres": Dialect(
        _NAN_IS_EQUAL,
        "EXTRACT(ISODOW FROM :x)",
        _ISO_WEEK,
        _ZONED,
        ":y = ANY(:x)",
        fenced=True,
        most_columns=1664,
        folds_case=False,
    ),
    "sqlite": Dialect(
        ":x",  # it stores NaN as null
        "CAST(STRFTIME('%w', DATE(:x)) AS INTEGER)",  # or it rounds a day's last instant up
        {day: (day - 1) % 7 for day in range(7)},
        None,
        None,
        "CAST(STRFTIME('%H', :x) AS INTEGER)",
        "CAST(STRFTIME('%m', :x) AS INTEGER)",
        ":x",
        has_structs=False,
        fenced=True,
        most_columns=2000,
        loose_floats=True,
        infinity="9e999",
    ),
    "bigquery": Dialect(
        "IF(IS_NAN(:x), NULL, :x)",
        "EXTRACT(DAYOFWEEK FROM :x)",
        _US_WEEK,
        "DATETIME(:x, :y)",
        ":y IN UNNEST(:x)",
        decimal="CAST(:x AS FLOAT64)",
        plain_names=True,
    ),
    "snowflake": Dialect(
        _NAN_IS_EQUAL,
        "DAYOFWEEKISO(:x)",
        _ISO_WEEK,
        "CONVERT_TIMEZONE(:y, :x)",
        "ARRAY_CONTAINS(TO_VARIANT(:y), :x)",
        has_structs=False,
        folds_case=False,
    ),
    "spark": Dialect(
        _NAN_IS_EQUAL,
        "EXTRACT(DAYOFWEEK FROM :x)",
        _US_WEEK,
        "CONVERT_TIMEZONE(CURRENT_TIMEZONE(), :y, CAST(:x AS TIMESTAMP_NTZ))",
        "ARRAY_CONTAINS(:x, :y)",
    ),
}
ALIASES = {"postgresql": "postgres"}
