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

    def columns(self, scored: Scored, classes: Ints | None) -> dict[str, Any]:
        """`reason_base`, each `reason_N_effect` and `reason_rest` add up to the margin."""
        rows = np.arange(scored.rows.block.rows)
        margin = 0 * rows if classes is None or len(self.model.coef) == 1 else classes
        effects, slots = self._by_term(scored, margin)
        effects -= self._averages.T[:, margin]
        rest = effects.sum(axis=0)
        added: dict[str, Any] = {"reason_base": scored.margins[margin, rows] - rest}
        sizes = np.abs(effects.T)
        for place in range(1, min(self.most, len(effects)) + 1):
            term = sizes.argmax(axis=1)
            sizes[rows, term] = -1
            added[f"reason_{place}"] = self._names.take(slots[term, rows])
            added[f"reason_{place}_effect"] = effects[term, rows]
            rest = rest - effects[term, rows]
        return added | {"reason_rest": rest if self.most < len(effects) else 0 * rest + 0.0}

    def _by_term(self, scored: Scored, margin: Ints) -> tuple[Floats, Ints]:
        """(terms, rows): what each adds to the margin, and the place of its name."""
        rows, columns = scored.rows, self.model.columns
        local, runs = rows.local(self.model.effects), list(scored.encoded.runs())
        effects = np.zeros((len(columns.terms), rows.block.rows))
        slots = np.empty(effects.shape, np.int32)
        slots[:] = columns.slots + np.arange(len(effects))[:, None]
        for part, span in rows.block.spans() if len(margin) else ():
            own = [(term, run) for term, _, run in runs if span.start <= run.start < span.stop]
            for place, (term, run) in enumerate(own):
                if isinstance(part, OneHot):
                    codes = part.codes[place]
                    effects[term] += local[:, run][margin, codes]
                    named = rows.columns[run][codes]
                    np.copyto(slots[term], named, where=named != columns.slots - 1)
                elif isinstance(part, Dense):
                    centred = np.nan_to_num(part.values[place] - rows.centres[run], posinf=np.inf)
                    effects[term] += centred * local[margin, run.start]
                else:
                    matrix = part.to_csr(rows.centres)[
                        :, run.start - span.start : run.stop - span.start
                    ]
                    effects[term] += (matrix @ local[:, run].T)[np.arange(len(margin)), margin]
        return effects, slots
