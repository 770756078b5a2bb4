"""What the synthetic data sets look like. `generate` turns these descriptions into files."""

import math
from dataclasses import dataclass, replace
from typing import Self

TARGET = "y"
FEWEST_ROWS = 1_000  # scaling stops here, so that every class still occurs
MOST_ROWS_PER_FILE = 500_000  # a file is drawn in memory


@dataclass(frozen=True)
class Dataset:
    """Everything that decides the files' contents. Make variants with `dataclasses.replace`."""

    name: str
    rows: int
    numbers: int  # how many numeric columns
    levels: tuple[int, ...] = ()  # for each text column, the most levels that it can have
    # Messy numbers are skewed, of mixed types, partly missing and non-linear in their effect, so
    # they call for bins. The others are Gaussian with linear effects, on very different scales.
    messy: bool = True
    target: str = "binary"  # a key of `generate.TARGETS`
    margins: int = 1  # of the true model: one for each class, where there are several
    intercept: float = -2.0  # of the true margin; lower it for rarer positives
    sorted_by_target: bool = False  # across all the files
    text_length: int = 8  # characters in each level
    rows_per_file: int = MOST_ROWS_PER_FILE
    seed: int = 0
    csv: bool = False

    def scaled(self, factor: float) -> Self:
        """More or fewer rows, in as many files as before while those stay of a workable size."""
        rows = max(FEWEST_ROWS, round(self.rows * factor))
        per_file = math.ceil(self.rows_per_file * rows / self.rows)
        return replace(
            self,
            rows=rows,
            rows_per_file=min(per_file, max(self.rows_per_file, MOST_ROWS_PER_FILE)),
        )


# A risk model: about a thousand one-hot columns.
TALL = Dataset("tall", 4_000_000, numbers=20, levels=(3, 5, 8, 12, 20, 30, 40, 50, 80, 120))

# The same columns, with other targets.
TALL_COUNTS = replace(TALL, name="counts", target="counts")
SEVEN_CLASSES = replace(TALL, name="classes", rows=1_000_000, target="classes", margins=7)

# A click log: more than a million one-hot columns, most of them seen once or twice.
WIDE = Dataset(
    "wide",
    2_000_000,
    numbers=13,
    levels=(
        *(3, 4, 10, 15, 18, 24, 27, 105, 300, 600),
        *(1_500, 2_000, 3_000, 5_500, 5_600, 12_000, 15_000, 90_000),
        *(140_000, 280_000, 400_000, 500_000, 600_000, 700_000, 800_000, 1_000_000),
    ),
)

# A physics table: numbers that enter the model as they are.
DENSE = Dataset("dense", 8_000_000, numbers=28, messy=False)

# Most cells use a million rows, which keeps the whole table within minutes.
MILLION = TALL.scaled(1 / 4)
DENSE_MILLION = DENSE.scaled(1 / 8)
DENSE_SMALL = replace(DENSE, rows=10_000)
MEASUREMENTS = replace(MILLION, name="measurements", target="measurements")
AMOUNTS = replace(MILLION, name="amounts", target="amounts")
WITH_IDENTIFIER = replace(MILLION, name="identifier", levels=(*TALL.levels, 100_000))
THOUSAND_FILES = replace(MILLION, name="files", rows_per_file=1_000)
MONTH = replace(TALL, name="days", rows=6_000_000, rows_per_file=200_000)
MONTH_AND_TWO_DAYS = replace(MONTH, rows=6_400_000)  # one to hold out, and one to move on by
ONE_GROUP = replace(MILLION, name="group", rows_per_file=MILLION.rows)  # as pandas writes it
AS_CSV = replace(ONE_GROUP, name="csv", csv=True)

# Inputs that dlr was not tuned to, each from a true model of its own.
NEW_SEED = replace(MILLION, name="seed", seed=101)
THOUSAND_ROWS = replace(TALL, name="small", rows=1_000, seed=102)
TEN_THOUSAND_ROWS = replace(TALL, name="small", rows=10_000, seed=103)
LONG_STRINGS = replace(MILLION, name="strings", text_length=200, seed=104)
RARE_POSITIVES = replace(MILLION, name="rare", intercept=-7.9, seed=105)
SORTED = replace(MILLION, name="sorted", sorted_by_target=True, seed=106)
TINY_FILES = replace(TALL, name="tiny", rows=100_000, rows_per_file=50, seed=107)
# About as many values as `tall` has. A million rows would outlast the peers' time limit.
MANY_COLUMNS = replace(MILLION.scaled(1 / 5), name="columns", numbers=490, seed=108)

# Each grows tenfold in one way alone.
_BASE = replace(TALL, name="base", rows=200_000, seed=109)
TENFOLD = {
    "rows": (replace(TALL, rows=2_000_000), {"rows": 20_000_000}),
    "columns": (replace(_BASE, numbers=40), {"numbers": 400, "levels": TALL.levels * 10}),
    "levels": (replace(_BASE, rows=4_000_000, levels=(50_000,) * 4), {"levels": (500_000,) * 4}),
    "files": (replace(_BASE, rows=2_000_000, rows_per_file=10_000), {"rows_per_file": 1_000}),
    "classes": (replace(_BASE, target="classes", margins=5), {"margins": 50}),
}
