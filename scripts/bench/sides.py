"""The ways to do a cell's job. Each runs as a process of its own, and reads what it reports."""

import datetime
import json
import shutil
import sys
import tempfile
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Protocol

from bench.datasets import TARGET
from bench.measure import Measurement, measure
from bench.peers import Peer
from bench.problem import Problem
from bench.results import OUT_OF_TIME, Run
from scripts.nights.job import job_text

DLR = (sys.executable, "-m", "dlr")
NOT_CONVERGED = 3  # dlr's exit status when it writes a model short of the optimum


@dataclass(frozen=True)
class Trial:
    """What a side is given."""

    folder: Path
    problem: Problem
    scratch: Path  # for outputs
    test: Path | None = None
    time_limit: float | None = None

    @property
    def model(self) -> Path:
        return self.scratch / f"{self.folder.name}.dlr"


class Side(Protocol):
    @property
    def name(self) -> str: ...

    def run(self, trial: Trial) -> Run: ...


@dataclass(frozen=True)
class Train:
    """The whole of `dlr train`, writing the model and exiting included."""

    options: tuple[str, ...] = ()
    name: str = "dlr"

    def run(self, trial: Trial) -> Run:
        command = [*DLR, "train", str(trial.folder), "--target", TARGET, "-o", str(trial.model)]
        command += ["--json", *trial.problem.options(), *self.options]
        measured = measure(command, trial.time_limit)
        if measured.status not in (0, NOT_CONVERGED):
            return _failure(self.name, measured)
        report = json.loads(measured.stdout)
        run = Run(
            self.name,
            measured.seconds,
            measured.peak_bytes,
            objective=report["objective"],
            passes=report["passes"],
            problem=None if report["converged"] else "did not converge",
        )
        if trial.test is None:
            return run
        scored = measure([*DLR, "evaluate", str(trial.model), str(trial.test), "--json"])
        if scored.status != 0:
            return _failure(self.name, scored)
        return replace(run, test_loss=json.loads(scored.stdout)["log_loss"])


@dataclass(frozen=True)
class Use:
    """A command that takes a model. That is trained first, off the clock."""

    arguments: str  # with the places {model}, {data} and {out}
    name: str = "dlr"

    def run(self, trial: Trial) -> Run:
        if not trial.model.exists() and (trained := Train().run(trial)).problem:
            return trained
        places = {"model": trial.model, "data": trial.folder, "out": trial.scratch / "out"}
        arguments = [word.format(**places) for word in self.arguments.split()]
        return _whole_process(self.name, measure([*DLR, *arguments], trial.time_limit))


@dataclass(frozen=True)
class Score:
    """scikit-learn's way to `predict` or `evaluate`, with its own model, trained off the clock."""

    job: str
    name: str = "scikit-learn"

    def run(self, trial: Trial) -> Run:
        model, script = (
            trial.model.with_suffix(".pickle"),
            [sys.executable, "-m", "bench.peers.score"],
        )
        paths = [str(path) for path in (model, trial.folder, trial.scratch / "scores.parquet")]
        if not model.exists():
            measure([*script, "train", *paths], trial.time_limit)
        return _whole_process(self.name, measure([*script, self.job, *paths], trial.time_limit))


@dataclass(frozen=True)
class Night:
    """`dlr retrain` with a cache, and a day for each file. The night before is off the clock."""

    name: str = "dlr"

    def run(self, trial: Trial) -> Run:
        files, site = sorted(trial.folder.iterdir()), Path(tempfile.mkdtemp(dir=trial.scratch))
        dates = [str(datetime.date(2024, 1, 1) + datetime.timedelta(n)) for n in range(len(files))]
        for date, file in zip(dates, files, strict=True):
            (day := site / f"data/date={date}").mkdir(parents=True)
            shutil.copy(file, day)
        (site / "job.toml").write_text(job_text(days=len(files) - 2))
        command = [*DLR, "retrain", str(site / "job.toml"), "--json", "--date"]
        *_, measured = (measure([*command, date], trial.time_limit) for date in dates[-2:])
        if measured.status != 0:
            return _failure(self.name, measured)
        fit = json.loads(measured.stdout)["fit"]
        return Run(
            self.name, measured.seconds, measured.peak_bytes, fit["objective"], fit["passes"]
        )


@dataclass(frozen=True)
class Read:
    """Just reading the files: the yardstick where no peer does the job."""

    name: str = "pyarrow"

    def run(self, trial: Trial) -> Run:
        script = "import sys, pyarrow.parquet as pq; pq.read_table(sys.argv[1])"
        command = [sys.executable, "-c", script, str(trial.folder)]
        return _whole_process(self.name, measure(command, trial.time_limit))


@dataclass(frozen=True)
class Call:
    """A fit from Python, timed to its end.

    With files the clock starts with the process. With a frame or a matrix it starts once the
    input is loaded and the library imported.
    """

    peer: Peer

    @property
    def name(self) -> str:
        return self.peer.library

    def run(self, trial: Trial) -> Run:
        request = {**asdict(self.peer), "folder": trial.folder, "test": trial.test}
        request["problem"] = asdict(trial.problem)
        command = [sys.executable, "-m", "bench.peers", json.dumps(request, default=str)]
        measured = measure(command, trial.time_limit)
        if measured.status != 0:
            return _failure(self.name, measured)
        # Native code may print too, before or after the report.
        report = json.loads(next(line for line in measured.stdout.splitlines() if line[:1] == "{"))
        started = measured.started if self.peer.given == "files" else report["started"]
        return Run(
            self.name,
            report["ended"] - started,
            report["peak_bytes"] or measured.peak_bytes,
            objective=report.get("objective"),
            passes=report.get("passes"),
            problem=None if report["converged"] else "did not converge",
            test_loss=report.get("test_loss"),
        )


def _whole_process(side: str, measured: Measurement) -> Run:
    if measured.status != 0:
        return _failure(side, measured)
    return Run(side, measured.seconds, measured.peak_bytes)


def _failure(side: str, measured: Measurement) -> Run:
    last_line = measured.stderr.strip().rpartition("\n")[-1] or f"status {measured.status}"
    problem = OUT_OF_TIME if measured.timed_out else f"failed: {last_line}"
    return Run(side, measured.seconds, measured.peak_bytes, problem=problem, finished=False)
