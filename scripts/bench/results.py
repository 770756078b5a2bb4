"""What the benchmark finds out."""

from collections.abc import Sequence
from dataclasses import dataclass

OUT_OF_TIME = "stopped at the time limit"


@dataclass(frozen=True)
class Run:
    """One side doing a cell's job once."""

    side: str  # "dlr", or a peer's library
    seconds: float
    peak_bytes: int
    objective: float | None = None  # None when the job fits no model, or failed to
    passes: int | None = None
    problem: str | None = None  # why the time can't be set against another side's
    test_loss: float | None = None  # log loss on rows that the fit never saw
    finished: bool = True


@dataclass(frozen=True)
class Comparison:
    """Every run of dlr and of one peer on one cell."""

    cell: str
    rows: int
    dlr_runs: Sequence[Run]
    peer_runs: Sequence[Run]
    skipped: str | None = None  # why neither side ran

    @property
    def dlr(self) -> Run:
        return _typical(self.dlr_runs)

    @property
    def peer(self) -> Run:
        return _typical(self.peer_runs)

    @property
    def ratio(self) -> float | None:
        """How many times as fast as the peer dlr is, if both did the job."""
        if self.skipped or self.dlr.problem or self.peer.problem:
            return None
        return self.peer.seconds / self.dlr.seconds

    @property
    def least_ratio(self) -> float | None:
        """What the ratio is known to exceed, if the peer ran out of time."""
        if self.dlr.problem or self.peer.problem != OUT_OF_TIME:
            return None
        return self.peer.seconds / self.dlr.seconds


def _typical(runs: Sequence[Run]) -> Run:
    """The run of median time, unless one went wrong: repeating must not hide a failure."""
    median = sorted(runs, key=lambda run: run.seconds)[(len(runs) - 1) // 2]
    return next((run for run in runs if run.problem), median)
