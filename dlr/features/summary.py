"""What the blocks hold, taken together: level counts, moments of numbers, the target's mean."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from dlr.arrays import Floats, or_ones
from dlr.blocks import dense_kernels
from dlr.blocks.parts import Dense
from dlr.blocks.rows import product
from dlr.errors import InputError, size_text
from dlr.features.encoder import Emphasis, Encoded
from dlr.features.tally import Tally
from dlr.features.term import Term

_LEAST_CAPACITY = 2**18
_MERGE_FACTOR = 6  # merging holds both sides, their concatenation, a hash table and the result


@dataclass(frozen=True)
class Moments:
    """Weighted means and squared deviations, merged without the loss of digits of raw sums."""

    weight: Floats
    mean: Floats
    squares: Floats

    def __add__(self, other: Moments) -> Moments:
        weight = self.weight + other.weight
        share = np.divide(other.weight, weight, out=np.zeros_like(weight), where=weight > 0)
        shift = other.mean - self.mean
        squares = self.squares + other.squares + shift**2 * self.weight * share
        return Moments(weight, self.mean + shift * share, squares)

    @staticmethod
    def of(values: Floats, weights: Floats) -> Moments:
        """Of each row of `values`, over its entries that are not NaN."""
        found = np.zeros((3, len(values)))
        dense_kernels.moments(values, weights, found)
        return Moments(*found)


@dataclass(frozen=True)
class Summary:
    rows: int
    skipped: int
    unsampled: int
    weight: float  # the objective's divisor: without trials
    frequency: float  # the number of observations: without emphasis either
    classes: Floats  # the mass of each
    target: Moments
    tallies: tuple[Tally, ...]
    numbers: dict[int, Moments]  # by term
    names: tuple[str, ...]
    memory: float  # that the tallies may take

    def __add__(self, other: Summary) -> Summary:
        sizes = [a.nbytes + b.nbytes for a, b in zip(self.tallies, other.tallies, strict=True)]
        if sum(sizes) + _MERGE_FACTOR * max(sizes, default=0) > self.memory:
            raise InputError(
                f"the levels of {self.names[int(np.argmax(sizes))]} need more than the "
                f"{size_text(self.memory)} that is left for them; raise --memory-limit, lower "
                "--max-levels, or use hash()"
            )
        return Summary(
            self.rows + other.rows,
            self.skipped + other.skipped,
            self.unsampled + other.unsampled,
            self.weight + other.weight,
            self.frequency + other.frequency,
            self.classes + other.classes,
            self.target + other.target,
            tuple(a + b for a, b in zip(self.tallies, other.tallies, strict=True)),
            {term: moments + other.numbers[term] for term, moments in self.numbers.items()},
            self.names,
            self.memory,
        )


@dataclass(frozen=True)
class Summariser:
    names: tuple[str, ...]
    capacities: tuple[int, ...]
    classes: int
    emphasis: Emphasis
    memory: float

    def __call__(self, encoded: Encoded) -> Summary:
        block, response = encoded.block, self.emphasis.response(encoded)
        given = response.mass()
        mass = or_ones(given, block.rows)
        counts = block.totals(None) if encoded.counts is None else encoded.counts
        sums = np.array([counts, counts if given is None else block.totals(given)], float)
        moments = np.full((3, block.width), np.nan)
        for part, span in block.spans():
            if isinstance(part, Dense):
                moments[:, span] = list(vars(Moments.of(part.values, mass)).values())
                sums[1, span] = moments[0, span]
        numbers: dict[int, Moments] = {}
        tallies: dict[int, Tally] = {}
        for term, keys, run in encoded.runs():
            tally = Tally.of(keys, sums[:, run], self.capacities[term])
            tallies[term] = tallies[term] + tally if term in tallies else tally
            if len(keys) and not np.isnan(moments[0, run.start]):
                numbers[term] = Moments(*moments[:, run].copy())
        classes: Floats = np.zeros(0)
        y, weights = response.y, mass
        if self.classes:
            classes = np.bincount(y, given, self.classes).astype(float)
            y, weights = np.arange(self.classes), classes
        return Summary(
            block.rows,
            encoded.skipped,
            encoded.unsampled,
            _total(product(response.weight, response.emphasis), block.rows),
            _total(response.weight, block.rows),
            classes,
            Moments.of(np.asarray(y, float)[None], weights),
            tuple(tallies[term] for term in range(len(self.names))),
            numbers,
            self.names,
            self.memory,
        )


def _total(weights: Floats | None, rows: int) -> float:
    return float(rows if weights is None else weights.sum())


def capacity(term: Term, max_levels: int) -> int:
    """Room beyond the levels that will be kept lets a late riser overtake early ones."""
    return max(_LEAST_CAPACITY, max_levels + max_levels // 4) if term.pools else 2**31
