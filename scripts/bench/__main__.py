"""The benchmark's command line."""

import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import click

from bench.cells import CELLS
from bench.compare import compare
from bench.report import print_table, write_json
from bench.results import Comparison

BY_NAME = {cell.name: cell for cell in CELLS}
POSITIVE = click.FloatRange(0, min_open=True)


@click.command(
    context_settings={"show_default": True, "help_option_names": ["-h", "--help"]},
    epilog=f"Cells: {', '.join(BY_NAME)}.",
)
@click.argument("names", nargs=-1, type=click.Choice(list(BY_NAME)), metavar="[CELL]...")
@click.option("--scale", type=POSITIVE, default=1.0, metavar="F", help="Multiply the rows by this.")
@click.option(
    "--repeats", type=click.IntRange(1), default=1, metavar="N", help="Show the median of N runs."
)
@click.option(
    "--data",
    type=click.Path(file_okay=False, path_type=Path),
    default=Path(tempfile.gettempdir(), "dlr-benchmark"),
    help="Where generated data is kept between runs.",
)
@click.option("--all-peers", is_flag=True, help="Run every peer, not just the fastest known.")
@click.option(
    "--time-limit", type=POSITIVE, default=120, metavar="SECONDS", help="For each run of a peer."
)
@click.option(
    "--json",
    "json_file",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Also write every run's figures here.",
)
def main(
    names: tuple[str, ...],
    scale: float,
    repeats: int,
    data: Path,
    all_peers: bool,
    time_limit: float,
    json_file: Path | None,
) -> None:
    """Time dlr beside its peers, from Parquet on disk to a fitted model.

    Runs every cell unless some are named. The ratio is the peer's time over dlr's. Each side bins
    with its own edges, so their optima differ a little. Exits with status 1 if dlr fails.
    """
    comparisons: list[Comparison] = []
    for name in names or BY_NAME:
        cell = replace(BY_NAME[name], dataset=BY_NAME[name].dataset.scaled(scale))
        peers = cell.peers if all_peers else cell.peers[:1]
        comparisons += compare(cell, peers, data, repeats, time_limit)
    print_table(comparisons)
    if json_file:
        write_json(comparisons, json_file)
    if any(comparison.dlr.problem for comparison in comparisons):
        sys.exit(1)


if __name__ == "__main__":
    main(prog_name="scripts/benchmark")
