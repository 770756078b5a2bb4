"""The benchmark's command line."""

import sys
import tempfile
from pathlib import Path
from typing import Any

import click

from bench.cells import CELLS
from bench.compare import Sitting
from bench.report import markdown
from bench.results import Comparison
from bench.saved import read_json, write_json

BY_NAME = {cell.name: cell for cell in CELLS}
POSITIVE = click.FloatRange(0, min_open=True)
FILE = click.Path(dir_okay=False, path_type=Path)
FOLDER = click.Path(file_okay=False, path_type=Path)
CHECKOUT = Path(__file__).parents[2]


@click.command(
    context_settings={"show_default": True, "help_option_names": ["-h", "--help"]},
    epilog=f"Cells: {', '.join(BY_NAME)}.",
)
@click.argument("names", nargs=-1, metavar="[CELL]... | --from FILE...")
@click.option("--scale", type=POSITIVE, default=1.0, metavar="F", help="Multiply the rows by this.")
@click.option(
    "--repeats", type=click.IntRange(1), default=1, metavar="N", help="Show the median of N runs."
)
@click.option(
    "--data",
    "cache",
    type=FOLDER,
    default=Path(tempfile.gettempdir(), "dlr-benchmark"),
    help="Where generated data is kept between runs.",
)
@click.option(
    "--real",
    type=FOLDER,
    default=CHECKOUT.parent / "shared/data/real",
    show_default="../shared/data/real",
    help="Where the real tables are. Without them, their cells are skipped.",
)
@click.option("--all-peers", is_flag=True, help="Run every peer, not just the fastest known.")
@click.option(
    "--time-limit", type=POSITIVE, default=60, metavar="SECONDS", help="For each run of a peer."
)
@click.option("--json", "json_file", type=FILE, help="Write every run's figures, after each cell.")
@click.option("--markdown", "table_file", type=FILE, help="Write the table.")
@click.option("--plot", "plot_file", type=FILE, help="Draw the ratios, as PNG or SVG.")
@click.option(
    "--from",
    "saved",
    is_flag=True,
    help="Run nothing: read these --json files. Later ones replace the cells of earlier ones.",
)
def main(
    names: tuple[str, ...],
    saved: bool,
    json_file: Path | None,
    table_file: Path | None,
    plot_file: Path | None,
    **conditions: Any,
) -> None:
    """Time dlr beside its peers.

    Runs every cell unless some are named. The ratio is the peer's time over dlr's. Each side bins
    with its own edges, so their optima differ a little. Exits with status 1 if dlr fails.
    """
    for path in filter(None, (json_file, table_file, plot_file)):
        path.parent.mkdir(parents=True, exist_ok=True)
    comparisons = _load(names) if saved else _run(names, Sitting(**conditions), json_file)
    table = markdown(comparisons)
    print(table, end="")
    if saved and json_file:
        write_json(comparisons, json_file)
    if table_file:
        table_file.write_text(table, encoding="utf-8")
    if plot_file:
        # Imported late, since a child's peak memory starts at that of this process.
        from bench.plot import write_plot

        write_plot(comparisons, plot_file)
    if any(comparison.dlr.problem for comparison in comparisons):
        sys.exit(1)


def _load(files: tuple[str, ...]) -> list[Comparison]:
    if not files:
        raise click.UsageError("--from needs at least one file")
    try:
        return read_json([Path(file) for file in files])
    except (OSError, ValueError, KeyError) as error:
        raise click.UsageError(f"--from needs files that --json wrote: {error}") from error


def _run(names: tuple[str, ...], sitting: Sitting, json_file: Path | None) -> list[Comparison]:
    if unknown := [name for name in names if name not in BY_NAME]:
        raise click.UsageError(f"there is no cell {unknown[0]!r}; --help lists them")
    comparisons: list[Comparison] = []
    for name in names or BY_NAME:
        comparisons += sitting.compare(BY_NAME[name])
        if json_file:
            write_json(comparisons, json_file)
    return comparisons


if __name__ == "__main__":
    main(prog_name="scripts/benchmark")
