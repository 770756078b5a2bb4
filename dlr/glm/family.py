"""What a pass needs to know of a family. Margins are (K, rows)."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from dlr.arrays import Floats
from dlr.blocks.rows import Response
from dlr.glm.links import LINKS, Link

Pairs = tuple[tuple[int, int], ...]  # of margins, for entries of the curvature


@dataclass(frozen=True)
class Family:
    name: ClassVar[str]
    links: ClassVar[tuple[str, ...]]  # the first is the usual one
    has_dispersion: ClassVar[bool] = False
    separates: ClassVar[bool] = True  # whether some data puts the optimum at infinity
    coupled: ClassVar[bool] = False  # whether one margin's gradient depends on the others

    link_name: str
    classes: int = 0

    @property
    def link(self) -> Link:
        return LINKS[self.link_name]

    @property
    def margins(self) -> int:
        return 1

    def margin_names(self, classes: tuple[str, ...]) -> list[str]:
        """What goes before a column's name, for each margin."""
        return [""]

    def loss(self, margin: Floats, y: Any) -> tuple[Floats, Floats]:
        """Half of each row's unit deviance, not finite at an invalid margin; and its gradient."""
        raise NotImplementedError

    def curvature(self, margin: Floats, y: Any, pairs: Pairs, observed: bool) -> Floats:
        """Second derivatives of the loss (pairs, rows): as observed, or as expected."""
        raise NotImplementedError

    def mean(self, margin: Floats) -> Floats:
        """(rows,), or (rows, classes)."""
        return self.link.curve(margin[0])[0]

    def start(self, mean: float, class_mass: Floats) -> Floats:
        """The intercepts of the model that has nothing else."""
        return self.link.margin(np.array([mean]))

    def unit(self, mean: float, deviation: float) -> float:
        """A change of the margin that matters, for judging the size of a step."""
        size = max(abs(mean), deviation) or 1.0
        return {"identity": deviation or size, "inverse": 1 / size}.get(self.link_name, 1.0)

    def variance(self, mean: Floats) -> Floats:
        raise NotImplementedError

    def constant(self, response: Response) -> Floats | None:
        """For each row, the part of the log likelihood that the fit can't change."""
        return None

    def log_likelihood(self, deviance: float, constant: float, observations: float) -> float:
        return constant - deviance / 2
