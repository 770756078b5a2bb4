"""The table of what is timed. A new cell is one more line in `CELLS`."""

from dataclasses import dataclass, replace

from bench import datasets as data
from bench import rivals
from bench.datasets import MILLION, Dataset
from bench.problem import Problem
from bench.real import ADULT, FLIGHTS, RealTable
from bench.rivals import call
from bench.sides import Night, Side, Train, Use

LOGISTIC = Problem()
UNBINNED = Problem(binned=False)
COMMAND = Train()
TUNE = Train(("--tune",))
# Five pairs of text columns, and five of a text column with a binned number.
PAIRS = (*((f"c{i}", f"c{i + 5}") for i in range(5)), *((f"c{i}", f"x{i}") for i in range(5)))
WORKERS = Train(("--workers", "2"))


@dataclass(frozen=True)
class Cell:
    name: str
    dataset: Dataset | RealTable
    peers: tuple[Side, ...]  # by default only the first runs
    dlr: Side = COMMAND
    problem: Problem = LOGISTIC
    peer_dataset: Dataset | None = None  # where the input is what the cell varies


CELLS = (
    # The three shapes.
    Cell("tall", data.TALL, rivals.TALL),
    Cell("wide", data.WIDE, rivals.WIDE),
    Cell("dense", data.DENSE, rivals.DENSE, problem=UNBINNED),
    # Families, penalties and terms.
    Cell("poisson", data.TALL_COUNTS, rivals.POISSON, problem=Problem("poisson")),
    Cell("gaussian", data.MEASUREMENTS, rivals.REGRESSION, problem=Problem("gaussian")),
    Cell("gamma", data.AMOUNTS, rivals.REGRESSION, problem=Problem("gamma", link="log")),
    Cell("softmax", data.SEVEN_CLASSES, rivals.SOFTMAX, problem=Problem("multinomial")),
    Cell("l1", data.TALL, rivals.L1, problem=Problem(l2=0, l1=100)),
    Cell("errors", data.TALL, rivals.ERRORS, problem=Problem(errors=True)),
    Cell("hash", data.WITH_IDENTIFIER, rivals.WIDE, problem=Problem(hashed="c10")),
    Cell("crosses", MILLION, rivals.BINNED, problem=Problem(crosses=PAIRS)),
    # Solvers.
    Cell("newton", MILLION, rivals.BINNED, Train(("--solver", "newton"))),
    Cell("sgd", MILLION, rivals.BINNED, Train(("--solver", "sgd"))),
    Cell("gd", data.TEN_THOUSAND_ROWS, rivals.SMALL, Train(("--solver", "gd"))),
    # Other jobs.
    Cell("predict", MILLION, rivals.PREDICTING, Use("predict {model} {data} -o {out}.parquet")),
    Cell("evaluate", MILLION, rivals.EVALUATING, Use("evaluate {model} {data} --json")),
    Cell("report", MILLION, rivals.READING, Use("report {model} {data} -o {out}.html")),
    Cell("export", MILLION, rivals.READING, Use("export {model} --to sql -o {out}.sql")),
    Cell("retrain", data.MONTH_AND_TWO_DAYS, rivals.BINNED, Night(), peer_dataset=data.MONTH),
    Cell("tune", MILLION, rivals.PLAIN_FIT, TUNE),
    Cell("tune-adult", ADULT, rivals.BOOSTING, TUNE),
    # Other interfaces.
    Cell("python-paths", MILLION, rivals.BINNED, call("dlr")),
    Cell("python-frame", MILLION, rivals.ON_FRAME, call("dlr", "frame")),
    Cell("estimator", data.DENSE_MILLION, rivals.ON_MATRIX, call("dlr-class", "matrix"), UNBINNED),
    Cell("estimator-sparse", MILLION, rivals.ON_SPARSE, call("dlr-class", "sparse")),
    Cell("workers", MILLION, rivals.BINNED, WORKERS),
    Cell("workers-4m", data.TALL, rivals.BINNED, WORKERS),
    Cell("frame-small", data.TEN_THOUSAND_ROWS, rivals.ON_SMALL_FRAME, call("dlr", "frame")),
    Cell(
        "estimator-small",
        data.DENSE_SMALL,
        rivals.ON_SMALL_MATRIX,
        call("dlr-class", "matrix"),
        UNBINNED,
    ),
    # Other inputs.
    Cell("new-seed", data.NEW_SEED, rivals.BINNED),
    Cell("1000-rows", data.THOUSAND_ROWS, rivals.SMALL),
    Cell("flights", FLIGHTS, rivals.RARE),
    Cell("adult", ADULT, rivals.SMALL),
    Cell("500-columns", data.MANY_COLUMNS, rivals.BINNED),
    Cell("long-strings", data.LONG_STRINGS, rivals.BINNED),
    Cell("rare-positives", data.RARE_POSITIVES, rivals.RARE),
    Cell("sorted", data.SORTED, rivals.BINNED),
    Cell("tiny-files", data.TINY_FILES, rivals.BINNED),
    Cell("1000-files", data.THOUSAND_FILES, rivals.BINNED),
    Cell("one-group", data.ONE_GROUP, rivals.BINNED),
    Cell("csv", data.AS_CSV, rivals.BINNED),
    # Growth.
    *(
        Cell(
            f"10x-{name}",
            replace(small, **more),
            rivals.A_TENTH,
            problem=Problem("multinomial") if small.margins > 1 else LOGISTIC,
            peer_dataset=small,
        )
        for name, (small, more) in data.TENFOLD.items()
    ),
)
