"""What a block gives back from a pass, and how two of those add up."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dlr.arrays import Floats


@dataclass(frozen=True)
class Pending:
    """An array that is not made yet, since what goes into it is smaller than it is.

    Otherwise each block would clear and add a whole gradient or Hessian, however few of the
    columns it has. The tree of sums decides where the array is made, so no bit depends on tasks.
    """

    shape: tuple[int, ...]
    additions: tuple[Callable[[Floats], None], ...]  # each adds its share to the array
    cost: float  # of those, in bytes held or their worth in work

    def if_small(self) -> Pending | Floats:
        return self if self.cost < 8 * math.prod(self.shape) else self.made()

    def made(self, start: Floats | None = None) -> Floats:
        array = np.zeros(self.shape) if start is None else start
        for add in self.additions:
            add(array)
        return array


@dataclass(frozen=True)
class Sums:
    """Sums over some rows. Adding two gives the sums over both, and uses them up."""

    parts: tuple[Floats | Pending, ...]

    @cached_property
    def arrays(self) -> tuple[Floats, ...]:
        return tuple(part.made() if isinstance(part, Pending) else part for part in self.parts)

    def __add__(self, other: Sums) -> Sums:
        with np.errstate(all="ignore"):
            return Sums(tuple(map(_added, self.parts, other.parts)))


class Listed(Sums):
    """A value for each row. Adding two joins them."""

    def __add__(self, other: Sums) -> Sums:
        return Listed(tuple(map(np.append, self.arrays, other.arrays)))


def _added(a: Floats | Pending, b: Floats | Pending) -> Floats | Pending:
    if isinstance(a, Pending):
        if isinstance(b, Pending):
            return Pending(a.shape, a.additions + b.additions, a.cost + b.cost).if_small()
        a, b = b, a
    a = np.require(a, requirements="W")  # one that came from another process may be read-only
    return b.made(a) if isinstance(b, Pending) else np.add(a, b, out=a)
