"""Reason codes: the terms that moved each row's margin most, from that of an average row."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from dlr.arrays import Floats, Ints
from dlr.blocks.parts import Dense, OneHot
from dlr.errors import InputError
from dlr.model.effects import UNSEEN
from dlr.model.fitted import Fitted
from dlr.model.scoring import Scored

_TILE, _LEAST_TILE = 2**18, 2**11  # effects at a time, which stay in the CPU's cache; and rows


@dataclass(frozen=True)
class Explainer:
    """With several classes, the margin is that of the row's label."""

    model: Fitted
    most: int

    def __post_init__(self) -> None:
        if self.model.family.name == "ovo":
            raise InputError("--explain needs a margin for each class, which ovo has not")

    @cached_property
    def _names(self) -> pa.Array:
        """Of each slot; and then of each term, for those that have no one level."""
        terms = [term.name for term in self.model.columns.terms]
        extra = pa.array([*(f"{name}={UNSEEN}" for name in terms), "", *terms], pa.string())
        return pa.concat_arrays([*self.model.columns.table()["name"].chunks, extra])

    @cached_property
    def _averages(self) -> Floats:
        """(K, terms), over the training rows. Plain numbers are centred already."""
        model = self.model
        shares = model.counts / model.counts[0]
        shares[[model.columns.starts[term] for term in model.columns.centres]] = 0
        sums = [model.effects[:, span] @ shares[span] for _, _, span in model.columns]
        return np.reshape(sums, (-1, len(model.coef))).T

    @property
    def row_bytes(self) -> float:
        """Of its columns, and of their numbers before they are named."""
        return 32 + self._places * (36 + self._names.nbytes / len(self._names))

    @property
    def _places(self) -> int:
        return min(self.most, len(self.model.columns.terms))

    def columns(self, scored: Scored, classes: Ints | None) -> dict[str, Any]:
        """`reason_base`, each `reason_N_effect` and `reason_rest` add up to the margin."""
        count, terms = scored.rows.block.rows, len(self.model.columns.terms)
        margin = (
            np.zeros(count, np.intp) if classes is None or len(scored.margins) == 1 else classes
        )
        local = scored.rows.local(self.model.effects)
        total, largest = np.zeros(count), np.empty((self._places, count))
        names, step = np.empty(largest.shape, np.int32), max(_TILE // max(terms, 1), _LEAST_TILE)
        for tile in (slice(low, low + step) for low in range(0, count, step)):
            effects, slots = self._by_term(scored, local, margin[tile], tile)
            effects -= self._averages.T[:, margin[tile]]
            total[tile] = effects.sum(axis=0)
            sizes, rows = np.abs(effects.T, order="C"), np.arange(effects.shape[1])
            for place in range(self._places):
                term = sizes.argmax(axis=1)
                sizes[rows, term] = -1
                largest[place, tile], names[place, tile] = effects[term, rows], slots[term, rows]
        added: dict[str, Any] = {"reason_base": scored.margins[margin, np.arange(count)] - total}
        for place, (name, effect) in enumerate(zip(names, largest, strict=True), 1):
            added |= {f"reason_{place}": self._names.take(name), f"reason_{place}_effect": effect}
        rest = total - largest.sum(axis=0) if self.most < terms else 0 * total + 0.0
        return added | {"reason_rest": rest}

    def _by_term(
        self, scored: Scored, local: Floats, margin: Ints, tile: slice
    ) -> tuple[Floats, Ints]:
        """(terms, rows of the tile): what each adds to the margin, and the place of its name."""
        rows, columns, runs = scored.rows, self.model.columns, list(scored.encoded.runs())
        effects = np.zeros((len(columns.terms), len(margin)))
        slots = np.empty(effects.shape, np.int32)
        slots[:] = columns.slots + np.arange(len(effects))[:, None]
        starts = margin * np.intp(local.shape[1])  # of each row's coefficients, when flattened
        for part, span in rows.block.spans():
            own = [(term, run) for term, _, run in runs if span.start <= run.start < span.stop]
            for place, (term, run) in enumerate(own):
                if isinstance(part, OneHot):
                    codes = np.add(part.codes[place, tile], run.start, dtype=np.intp)
                    effects[term] += local.take(starts + codes)
                    named = rows.columns.take(codes)
                    np.copyto(slots[term], named, where=named != columns.slots - 1)
                elif isinstance(part, Dense):
                    centred = part.values[place, tile] - rows.centres[run]
                    centred[np.isnan(centred)] = 0
                    effects[term] += centred * local.take(starts + run.start)
                else:
                    inside = slice(run.start - span.start, run.stop - span.start)
                    matrix = part.to_csr(rows.centres)[tile, inside]
                    effects[term] += (matrix @ local[:, run].T)[np.arange(len(margin)), margin]
        return effects, slots
