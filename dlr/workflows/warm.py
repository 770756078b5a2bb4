"""A start for a fit, from another model's coefficients."""

from __future__ import annotations

import math

import numpy as np
import pyarrow as pa

from dlr.arrays import Floats, Ints
from dlr.features.bins import Bin
from dlr.features.term import Term
from dlr.features.vocabulary import Numbered, Vocabulary
from dlr.model.fitted import Fitted
from dlr.settings import Settings
from dlr.workflows.fit import family_for
from dlr.workflows.prepare import Prepared
from dlr.workflows.problem import references


def guess_from(old: Fitted, prepared: Prepared, settings: Settings) -> Floats | None:
    """Terms, levels and classes match by name. A new level starts as it would have been scored."""
    family, columns = family_for(prepared, settings), prepared.columns
    if (old.family.name, old.family.link_name) != (family.name, family.link_name):
        return None
    known = {(term.name, term.function): number for number, term in enumerate(old.columns.terms)}
    slots = np.full(columns.width, old.columns.slots - 1)
    slots[0] = 0
    for term, vocabulary, span in columns:
        if (number := known.get((term.name, term.function))) is not None:
            places = _places(
                old.columns.terms[number], old.columns.vocabularies[number], term, vocabulary
            )
            slots[span] = np.where(
                places < 0, old.columns.unseen(number), old.columns.starts[number] + places
            )
    effects = old.effects[:, slots]
    old_centres = np.append(old.columns.all_centres(), 0).take(slots, mode="clip")
    effects[:, 0] += effects @ (columns.all_centres() - old_centres)
    dropped = references(prepared, settings)
    for _, _, span in columns:
        if dropped[span].any():
            level = effects[:, span][:, dropped[span]]
            effects[:, span] -= level
            effects[:, :1] += level
    if family.margins == 1 and old.target.classes == prepared.target.classes[::-1] != ():
        return -effects
    rows = dict(zip(old.family.margin_names(old.target.classes), effects, strict=True))
    return np.array(
        [rows.get(name, 0 * effects[0]) for name in family.margin_names(prepared.target.classes)]
    )


def _places(old: Term, known: Vocabulary, new: Term, wanted: Vocabulary) -> Ints:
    if isinstance(wanted, Numbered):
        return np.arange(len(wanted)) if len(wanted) == len(known) else np.full(len(wanted), -1)
    labels = wanted.labels
    if (
        isinstance(new, Bin) and new.edges
    ):  # edges move, so a bin takes after the one that it lies in
        inside = [-math.inf, *new.edges]
        names = [old.key({old.column: value}) for value in inside]
        labels = pa.concat_arrays([pa.array(names), labels[len(names) :]])
    return known.find(labels)
