"""python -m scripts.drill faults | traffic | speed"""

from __future__ import annotations

import sys
import tempfile
import warnings
from pathlib import Path

import click

import dlr
from dlr.data import fragments
from scripts.drill import faults, measure

_BLOCKS = 16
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
@click.option("--rows", type=int, required=True, help="The base: so many of the first rows.")
@click.option("--times", multiple=True, default=(1, 10), help="Multiples of the base to run.")
@click.option("--workers", multiple=True, default=(2, 8))
@click.option("--memory", default="4GB", help="Of each worker.")
@click.pass_obj
def traffic(
    folder: Path, data: Path, rows: int, times: list[int], workers: list[int], memory: str
) -> None:
    """Measure the driver's bytes in each pass, and what workers hold. DATA's target is y."""
    warnings.simplefilter("ignore", dlr.ConvergenceWarning)
    options = {"target": "y", "solver": "lbfgs", "max_passes": 12}
    base = measure.first_rows(data, rows, _BLOCKS, folder / "base")
    # Smaller blocks than usual if need be, or a small base would leave workers idle.
    fragments.FRAGMENT_ROWS = min(fragments.FRAGMENT_ROWS, rows // _BLOCKS)
    print("In MB: the driver's median pass and its largest; then the most that a worker held")
    print("rows | columns | workers | sent | received | largest | blocks | on disk | peak memory")
    for factor in times:
        some = measure.with_rows(base, factor * rows, folder / str(factor))
        for count in workers:
            print(measure.traffic(some, count, memory, folder / "rig", options), flush=True)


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
