"""Run both sides of one cell in one sitting."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from bench.cells import Cell
from bench.peers import Peer
from bench.results import Comparison, Run
from bench.sides import run_dlr, run_peer
from bench.store import materialise, preload

WARM_UP_ROWS = 20_000  # quick, yet `wide` has enough columns to get the solver of its full size


def compare(
    cell: Cell, peers: Sequence[Peer], cache: Path, repeats: int, time_limit: float
) -> list[Comparison]:
    sides: list[Callable[[Path], Run]] = [partial(run_dlr, cell)]
    sides += [partial(run_peer, peer, cell, time_limit=time_limit) for peer in peers]

    _say(f"{cell.name}: preparing {cell.dataset.rows:,} rows and warming up")
    folder = materialise(cell.dataset, cache)
    tiny = materialise(replace(cell.dataset, rows=min(WARM_UP_ROWS, cell.dataset.rows)), cache)
    for side in sides:
        side(tiny)  # compiles kernels and bytecode, and pages the libraries in
    preload(folder)

    # The sides take turns, so that a slow spell of the machine falls on all of them.
    histories: list[list[Run]] = [[] for _ in sides]
    for _ in range(repeats):
        for side, history in zip(sides, histories, strict=True):
            if history and history[-1].problem:
                continue
            run = side(folder)
            history.append(run)
            _say(f"{cell.name}: {run.side} {run.problem or f'took {run.seconds:.1f} s'}")
    ours, *theirs = histories
    return [Comparison(cell.name, cell.dataset.rows, ours, runs) for runs in theirs]


def _say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)
