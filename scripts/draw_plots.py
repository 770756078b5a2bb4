"""Draw the two plots of docs/mathematics.md into the given folder."""

import sys
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
from bench.datasets import TALL, TARGET
from bench.generate import draw_part
from matplotlib.axes import Axes
from matplotlib.figure import Figure

import dlr
from dlr.errors import ConvergenceWarning

DATA = replace(TALL, rows=400_000, numbers=8, levels=(5, 20, 80))
PASSES = 30
FLOOR = 1e-12  # a smaller gap is lost in the rounding of the objective
SOLVERS = {"gd": "gradient descent", "sgd": "SGD", "lbfgs": "L-BFGS", "newton": "Newton"}


def losses(axes: Axes) -> None:
    margin = np.linspace(-3, 3, 301)
    axes.plot(margin, np.logaddexp(0, -margin) / np.log(2), label="logistic, in bits")
    axes.plot(margin, np.exp(-margin), "--", label="exponential")
    axes.step([-3, 0, 3], [1, 1, 0], color="black", linewidth=1, label="0-1")
    axes.set(xlabel="label (−1 or 1) × margin", ylabel="loss", xlim=(-3, 3), ylim=(-0.1, 5))


def gaps(axes: Axes) -> None:
    table = draw_part(DATA, 0)
    warnings.simplefilter("ignore", ConvergenceWarning)  # slow solvers are cut off on purpose
    fits = {
        solver: dlr.train(table, TARGET, solver=solver, tol=FLOOR, max_passes=PASSES).info
        for solver in SOLVERS
    }
    best = fits["newton"]["objective"]
    for (solver, label), marker in zip(SOLVERS.items(), ".^so", strict=True):
        passes, objective, _ = np.transpose(fits[solver]["history"])
        gap = np.maximum(np.abs(objective / best - 1), FLOOR)
        axes.semilogy(passes, gap, marker=marker, markersize=4, label=label)
    axes.set(xlabel="passes over the data", ylabel="relative gap to the optimum", xlim=(0, PASSES))
    axes.set_title(f"{DATA.rows:,} rows, {fits['newton']['columns']} one-hot columns, L2 = 1")


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for draw in (losses, gaps):
        figure = Figure(figsize=(6.4, 3.8), layout="constrained")
        axes = figure.subplots()
        draw(axes)
        axes.grid(alpha=0.25)
        axes.legend()
        figure.savefig(folder / f"{draw.__name__}.png", dpi=110)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
