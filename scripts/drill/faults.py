"""Seeded runs that each meet a fault, and must still write the bytes that threads write."""

from __future__ import annotations

import itertools
import random
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import dask
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import dlr
from dlr import progress
from dlr.data import fragments
from scripts.drill.rig import PATIENCE, Rig, receive, spawn

FAULTS = ("kill", "pause", "restart", "join", "leave", "all", "driver")
PHASES = ("Reading footers", "Surveying", "Encoding", "Fitting")
SOLVERS = ("lbfgs", "newton", "sgd")
OPTIONS: dict[str, Any] = {"target": "y", "features": ["*", "num(x)", "cross(g, bin(x, 4))"]}
BLOCK_ROWS = 4000  # far fewer than usual, so that little data makes a deep tree
_SILENCE = 2  # seconds; a pause may be shorter or longer


@dataclass(frozen=True)
class Plan:
    fault: str
    phase: str
    solver: str
    results: int  # of tasks in the phase, before the fault
    delay: float  # seconds after that
    pause: float
    victim: int

    @staticmethod
    def of(seed: int) -> Plan:
        """Any 28 seeds in a row have each fault in each phase."""
        chance = random.Random(seed)
        fault, phase = list(itertools.product(FAULTS, PHASES))[seed % (len(FAULTS) * len(PHASES))]
        results = chance.randrange({"Reading footers": 1, "Fitting": 12}.get(phase, 2))
        solver, delay = chance.choice(SOLVERS), chance.uniform(0, 0.03)
        pause = chance.choice((0.25, 1.6)) * _SILENCE
        return Plan(fault, phase, solver, results, delay, pause, chance.randrange(2))


def write_data(folder: Path, blocks: int = 37) -> Path:
    folder.mkdir(parents=True)
    for part in range(blocks):
        chance, rows = np.random.default_rng(part), BLOCK_ROWS - part
        x, level = chance.normal(size=rows), chance.integers(0, 5 + part // 4, rows)
        y = chance.logistic(size=rows) < np.sin(2 * x) + np.cos(level)
        table = pa.table({"x": x, "g": np.char.add("g", level.astype(str)), "y": y})
        pq.write_table(table, folder / f"{part:02}.parquet")
    return folder


class _Cue(progress.Listener):
    """Asks for the fault, and does not leave the phase before it has struck."""

    def __init__(self, pipe: Any, plan: Plan | None) -> None:
        self.pipe, self.plan = pipe, plan
        self.left: int | None = None

    def phase(self, name: str) -> None:
        if self.left is not None:
            if self.left >= 0:
                self.pipe.send("now")
            self.pipe.recv()
            self.left = self.plan = None
        if self.plan and name == self.plan.phase:
            self.left = self.plan.results
            self.advance(0, 0)

    def advance(self, done: int, total: int) -> None:
        if self.left is not None:
            if self.left == 0:
                self.pipe.send("now")
            self.left -= 1


def _drive(pipe: Any, plan: Plan | None, data: Path, model: Path, options: dict[str, Any]) -> None:
    fragments.FRAGMENT_ROWS = BLOCK_ROWS
    cue = _Cue(pipe, plan)
    with dask.config.set({"dlr.silence-timeout": _SILENCE}), progress.reporting_to(cue):
        fitted = dlr.train(data, **OPTIONS, **options)
    cue.phase("")
    fitted.save(model)


def _finish(driver: Any, model: Path) -> bytes:
    driver.join(PATIENCE)
    status = driver.exitcode
    driver.kill()
    if status != 0:
        raise RuntimeError("the run hangs" if status is None else f"the run ended with {status}")
    return model.read_bytes()


def undisturbed(data: Path, folder: Path, **options: Any) -> bytes:
    driver, _ = spawn(_drive, None, data, folder / "calm.dlr", options)
    return _finish(driver, folder / "calm.dlr")


def disturbed(rig: Rig, plan: Plan, data: Path, folder: Path) -> bytes:
    """The model's file. `folder` is this run's own; the rig is left with two workers."""
    model, options = folder / "model.dlr", {"scheduler": rig.address, "solver": plan.solver}
    folder.mkdir(exist_ok=True)
    if plan.fault == "driver":
        options["checkpoint"] = str(folder / "checkpoint")
    driver, pipe = spawn(_drive, plan, data, model, options)
    try:
        receive(pipe)
        time.sleep(plan.delay)
        if plan.fault == "driver":
            driver.kill()
            driver.join()
            driver, pipe = spawn(_drive, None, data, model, options)
        else:
            _strike(rig, plan)
            pipe.send("struck")
        return _finish(driver, model)
    finally:
        driver.kill()
        while len(rig.workers) > 2:
            rig.kill(next(iter(rig.workers)))
        while len(rig.workers) < 2:
            rig.join()


def _strike(rig: Rig, plan: Plan) -> None:
    victim = list(rig.workers)[plan.victim]
    match plan.fault:
        case "kill":
            rig.kill(victim)
        case "pause":
            rig.freeze(victim)
            time.sleep(plan.pause)
            rig.thaw(victim)
        case "restart":
            rig.restart(victim)
        case "join":
            rig.join()
        case "leave":
            rig.retire(victim)
        case "all":
            for address in list(rig.workers):
                rig.kill(address)
            time.sleep(0.5)
            rig.join()
            rig.join()


def drill(seeds: range, folder: Path) -> bool:
    data = write_data(folder / "data")
    expected = {solver: undisturbed(data, folder, solver=solver) for solver in SOLVERS}
    rig, same = Rig(folder / "rig", 2), 0
    try:
        for seed in seeds:
            plan, began = Plan.of(seed), time.monotonic()
            try:
                found = disturbed(rig, plan, data, folder / str(seed))
                verdict = "same" if found == expected[plan.solver] else "DIFFERENT"
            except (RuntimeError, OSError, EOFError) as error:
                verdict = f"FAILED: {error!r}"
            same += verdict == "same"
            took = time.monotonic() - began
            what = f"{plan.fault:8}{plan.phase:16}{plan.solver:7}"
            print(f"{seed:3} {what}{took:5.1f} s  {verdict}", flush=True)
    finally:
        rig.close()
    print(f"{same} of {len(seeds)} runs wrote the same bytes as threads")
    return same == len(seeds)
