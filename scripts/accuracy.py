"""Test log loss of `--tune` on real tables, beside the default model and boosted trees.

usage: python scripts/accuracy.py FOLDER_OF_REAL_TABLES
"""

import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import log_loss

import dlr

BEFORE_DEPARTURE = [
    "month",
    "day",
    "sched_dep_time",
    "sched_arr_time",
    "carrier",
    "origin",
    "dest",
    "distance",
]
SMALL = 3000


def quartered(table: pa.Table) -> tuple[pa.Table, pa.Table]:
    order = np.random.default_rng(0).permutation(len(table))
    return table.take(order[len(table) // 4 :]), table.take(order[: len(table) // 4])


def tables(folder: Path) -> Iterator[tuple[str, str, pa.Table, pa.Table]]:
    """Each with its name, target, training rows and test rows."""

    def read(name: str, columns: list[str] | None = None) -> pa.Table:
        return pq.read_table(folder / f"{name}.parquet", columns=columns)

    flights = read("flights", [*BEFORE_DEPARTURE, "late"]).filter(pc.field("late").is_valid())
    credit = read("taiwan_default")
    credit = credit.select([name for name in credit.column_names if name != "ID"])
    cover = read("covtype")
    cover = cover.drop_columns("Cover_Type").append_column(
        "y", pc.less_equal(cover["Cover_Type"], 2)
    )
    yield "Adult", "income", read("adult_train"), read("adult_test")
    yield "Bank Marketing", "y", *quartered(read("bank_marketing"))
    yield "Flights", "late", *quartered(flights)
    yield "Taiwan default", "default payment next month", *quartered(credit)
    yield "Covertype, types 1 and 2", "y", *quartered(cover)


def boosted(train: pa.Table, test: pa.Table, target: str) -> float:
    frame = pa.concat_tables([train, test]).to_pandas(strings_to_categorical=True)
    y, rows = frame.pop(target), len(train)
    trees = HistGradientBoostingClassifier(early_stopping=True, max_iter=1000, random_state=0)
    return float(log_loss(y[rows:], trees.fit(frame[:rows], y[:rows]).predict_proba(frame[rows:])))


def main(folder: Path) -> None:
    print("| Table | Rows | Default | `--tune` | Boosted trees |\n|---|--:|--:|--:|--:|")
    for name, target, rows, test in tables(folder):
        for train in (rows, rows[:SMALL]):
            ours = (
                dlr.train(train, target, tune=tune).evaluate(test)["log_loss"]
                for tune in (False, True)
            )
            losses = " | ".join(f"{loss:.4f}" for loss in (*ours, boosted(train, test, target)))
            print(f"| {name} | {len(train):,} | {losses} |", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
