"""Run both sides of one cell in one sitting."""

import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from bench.cells import Cell
from bench.datasets import Dataset
from bench.real import RealTable
from bench.results import Comparison, Run
from bench.sides import Side, Trial
from bench.store import count_rows, materialise, preload

WARM_UP_ROWS = 20_000  # quick, yet `wide` has enough columns to get the solver of its full size
WARM_UP_SECONDS = 20  # ample for compiling; a few rows of many columns can take long to converge
PEER_WARM_UP_SECONDS = 10  # peers compile no kernels, so they need only get through their imports


@dataclass
class Sitting:
    cache: Path
    real: Path
    scale: float
    repeats: int
    time_limit: float
    all_peers: bool
    _warm_peers: set[str] = field(default_factory=set)

    def compare(self, cell: Cell) -> list[Comparison]:
        peers = cell.peers if self.all_peers else cell.peers[:1]
        dataset, test = cell.dataset, None
        if isinstance(dataset, RealTable):
            dataset = replace(dataset, folder=self.real.resolve())
            test = dataset.test_table()
            if absent := [each.path for each in (dataset, test) if each and not each.path.exists()]:
                return [_skipped(cell, f"{absent[0].name} is not in the folder that --real names")]
        dataset = dataset.scaled(self.scale)
        peer_dataset = cell.peer_dataset.scaled(self.scale) if cell.peer_dataset else dataset

        _say(f"{cell.name}: preparing and warming up")
        with tempfile.TemporaryDirectory() as scratch:
            ours = Trial(self._folder(dataset), cell.problem, Path(scratch))
            self._warm_up(cell.dlr, peers, dataset, ours)
            ours = replace(ours, test=self._folder(test) if test else None)
            theirs = replace(ours, folder=self._folder(peer_dataset), time_limit=self.time_limit)
            turns = [(cell.dlr, ours), *((peer, theirs) for peer in peers)]
            dlr_runs, *others = self._take_turns(cell.name, turns)
        return [Comparison(cell.name, count_rows(ours.folder), dlr_runs, runs) for runs in others]

    def _folder(self, dataset: Dataset | RealTable) -> Path:
        folder = materialise(dataset, self.cache)
        preload(folder)
        return folder

    def _warm_up(
        self, dlr: Side, peers: Sequence[Side], dataset: Dataset | RealTable, trial: Trial
    ) -> None:
        """Compile kernels and bytecode, and page the libraries in."""
        rows = min(WARM_UP_ROWS, count_rows(trial.folder))
        tiny = replace(trial, folder=self._folder(replace(dataset, rows=rows)))
        dlr.run(replace(tiny, time_limit=WARM_UP_SECONDS))
        for peer in peers:
            if peer.name not in self._warm_peers:
                peer.run(replace(tiny, time_limit=PEER_WARM_UP_SECONDS))
                self._warm_peers.add(peer.name)

    def _take_turns(self, cell: str, turns: Sequence[tuple[Side, Trial]]) -> list[list[Run]]:
        """In turns, so that a slow spell of the machine falls on every side."""
        histories: list[list[Run]] = [[] for _ in turns]
        for _ in range(self.repeats):
            for (side, trial), history in zip(turns, histories, strict=True):
                if history and history[-1].problem:
                    continue
                run = side.run(trial)
                history.append(run)
                _say(f"{cell}: {run.side} {run.problem or f'took {run.seconds:.1f} s'}")
        return histories


def _skipped(cell: Cell, reason: str) -> Comparison:
    ours, theirs = (Run(side.name, 0, 0, finished=False) for side in (cell.dlr, cell.peers[0]))
    return Comparison(cell.name, 0, [ours], [theirs], skipped=reason)


def _say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)
