"""Run dlr or a peer once, as a process of its own, and read what it reports."""

import json
import sys
import tempfile
from dataclasses import asdict
from pathlib import Path

from bench.cells import Cell
from bench.datasets import TARGET
from bench.measure import Measurement, measure
from bench.peers import Peer
from bench.results import Run

NOT_CONVERGED = 3  # dlr's exit status when it writes a model short of the optimum
NUMBERS_AS_THEY_ARE = ("--binning", "none", "--no-standardize")


def run_dlr(cell: Cell, folder: Path) -> Run:
    """Time the whole command, writing the model and exiting included."""
    with tempfile.TemporaryDirectory() as scratch:
        command = [sys.executable, "-m", "dlr", "train", str(folder), "--target", TARGET]
        command += ["-o", str(Path(scratch, "model.dlr")), "--json"]
        command += [
            *(() if cell.binned else NUMBERS_AS_THEY_ARE),
            *cell.problem.options(),
            *cell.options,
        ]
        measured = measure(command)
    if measured.status not in (0, NOT_CONVERGED):
        return _failure("dlr", measured)
    report = json.loads(measured.stdout)
    return Run(
        "dlr",
        measured.seconds,
        measured.peak_bytes,
        objective=report["objective"],
        passes=report["passes"],
        problem=None if report["converged"] else "did not converge",
    )


def run_peer(peer: Peer, cell: Cell, folder: Path, time_limit: float) -> Run:
    """Time a peer from the start of its process to the end of its fit."""
    request = {**asdict(peer), "folder": str(folder), "binned": cell.binned}
    request["problem"] = asdict(cell.problem)
    measured = measure([sys.executable, "-m", "bench.peers", json.dumps(request)], time_limit)
    if measured.status != 0:
        return _failure(peer.library, measured)
    # Native code may print too, before or after the report.
    report = json.loads(next(line for line in measured.stdout.splitlines() if line[:1] == "{"))
    return Run(
        peer.library,
        report["ended"] - measured.started,
        report["peak_bytes"],
        objective=report["objective"],
        problem=None if report["objective"] < report["at_zero"] else "did not converge",
    )


def _failure(side: str, measured: Measurement) -> Run:
    last_line = measured.stderr.strip().rpartition("\n")[-1] or f"status {measured.status}"
    problem = "stopped at the time limit" if measured.timed_out else f"failed: {last_line}"
    return Run(side, measured.seconds, measured.peak_bytes, problem=problem)
