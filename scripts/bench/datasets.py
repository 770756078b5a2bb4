"""What the synthetic data sets look like. `generate` turns these descriptions into files."""

from dataclasses import dataclass, replace
from typing import Self

TARGET = "y"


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
    rows_per_file: int = 500_000
    seed: int = 0

    def scaled(self, factor: float) -> Self:
        return replace(self, rows=max(1, round(self.rows * factor)))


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
