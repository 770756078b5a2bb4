"""python -m scripts.drill faults | traffic | speed"""

from __future__ import annotations

import sys
import tempfile
import warnings
from pathlib import Path

import click

import dlr
from scripts.drill import faults, measure

_data = click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))


@click.group()
@click.pass_context
def main(context: click.Context) -> None:
    context.obj = Path(context.with_resource(tempfile.TemporaryDirectory(prefix="drill-")))


@main.command("faults")
@click.option("--runs", default=50)
@click.option("--first", default=0, help="The first seed.")
@click.pass_obj
def run_faults(folder: Path, runs: int, first: int) -> None:
    """Train while workers and the driver are killed, frozen and restarted."""
    sys.exit(not faults.drill(range(first, first + runs), folder))


@main.command()
@_data
@click.option("--rows", multiple=True, type=int, required=True)
@click.option("--workers", multiple=True, default=(2, 8))
@click.option("-f", "--feature", "features", multiple=True, default=("*",))
@click.pass_obj
def traffic(
    folder: Path, data: Path, rows: list[int], workers: list[int], features: list[str]
) -> None:
    """Measure the driver's bytes in each pass, and what workers hold. DATA's target is y."""
    warnings.simplefilter("ignore", dlr.ConvergenceWarning)
    options = {"target": "y", "features": list(features), "solver": "lbfgs", "max_passes": 12}
    print("rows | columns | workers | MB sent | received | most received | blocks | largest worker")
    for count in rows:
        some = measure.with_rows(data, count, folder / str(count))
        for size in workers:
            print(measure.traffic(some, size, folder / "rig", options), flush=True)


@main.command()
@_data
@click.option("--rows", default=20_000_000)
@click.option("--repeats", default=3)
@click.pass_obj
def speed(folder: Path, data: Path, rows: int, repeats: int) -> None:
    """Time two one-thread workers against two threads, and against one worker."""
    sys.exit(not measure.speed(measure.with_rows(data, rows, folder / "data"), folder, repeats))


if __name__ == "__main__":
    main()
