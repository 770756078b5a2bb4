"""Present the comparisons: a table for people, JSON for programs."""

import json
import platform
from collections.abc import Sequence
from dataclasses import asdict
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

import psutil
from rich import box
from rich.console import Console
from rich.table import Column, Table

from bench.results import Comparison, Run

HEADINGS = (
    *("cell", "dlr time", "peer", "peer time", "ratio"),
    *("dlr memory", "peer memory", "dlr objective", "peer objective"),
)
WORDS = {"cell", "peer"}  # the other columns hold numbers
WIDTH = 200  # fixed and ample, because a narrow terminal would have digits cut off
ABSENT = "-"


def print_table(comparisons: Sequence[Comparison]) -> None:
    columns = (Column(name, justify="left" if name in WORDS else "right") for name in HEADINGS)
    table = Table(*columns, box=box.MARKDOWN)
    for comparison in comparisons:
        table.add_row(*_row(comparison))
    Console(width=WIDTH, markup=False).print(table)
    notes = (
        f"{comparison.cell}: {run.side} {run.problem}"
        for comparison in comparisons
        for run in (comparison.dlr, comparison.peer)
        if run.problem
    )
    for note in dict.fromkeys(notes):
        print(note)


def write_json(comparisons: Sequence[Comparison], path: Path) -> None:
    document = {
        "machine": {
            "platform": platform.platform(),
            "python": platform.python_version(),
            "cores": psutil.cpu_count(),
            "memory_bytes": psutil.virtual_memory().total,
        },
        "peer_versions": {each.peer.side: _version(each.peer.side) for each in comparisons},
        "comparisons": [{**asdict(each), "ratio": each.ratio} for each in comparisons],
    }
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(document, indent=2) + "\n")


def _row(comparison: Comparison) -> tuple[str, ...]:
    dlr, peer, ratio = comparison.dlr, comparison.peer, comparison.ratio
    return (
        comparison.cell,
        _time(dlr),
        peer.side,
        _time(peer),
        ABSENT if ratio is None else f"{ratio:.2f}x",
        _memory(dlr),
        _memory(peer),
        _objective(dlr),
        _objective(peer),
    )


def _time(run: Run) -> str:
    return ABSENT if run.objective is None else f"{run.seconds:.1f} s"


def _memory(run: Run) -> str:
    return ABSENT if run.objective is None else f"{run.peak_bytes / 1e9:.2f} GB"


def _objective(run: Run) -> str:
    return ABSENT if run.objective is None else f"{run.objective:.6f}"


def _version(library: str) -> str | None:
    try:
        return version(library)
    except PackageNotFoundError:
        return None
