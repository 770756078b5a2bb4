"""What every kind of term has in common."""

from __future__ import annotations

import json
import keyword
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, fields
from typing import Any, ClassVar, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy

from dlr.arrays import Floats, Ints
from dlr.data.fragments import Batch
from dlr.data.schema import kind
from dlr.errors import InputError, counted
from dlr.features.values import MISSING, number_text
from dlr.features.vocabulary import Labels, Vocabulary, sorting
from dlr.settings import STRENGTH, Kind, Settings

Row = Mapping[str, Any]


@dataclass(frozen=True)
class Coded:
    """One level a row. A null key means no column at all."""

    codes: Ints
    keys: pa.Array


@dataclass(frozen=True)
class Values:
    """One number a row."""

    values: Floats
    keys: pa.Array


@dataclass(frozen=True)
class Items:
    """Any number of levels a row."""

    matrix: scipy.sparse.csr_array
    keys: pa.Array


Piece = Coded | Values | Items


@dataclass(frozen=True, kw_only=True)
class Term:
    """A recipe for some of the model's columns. As plain data, it is stored in the model."""

    function: ClassVar[str]  # its name in the term language
    positional: ClassVar[tuple[str, ...]] = ()  # options that may follow the column unnamed
    options: ClassVar[dict[str, Kind]] = {"l2": STRENGTH}
    accepts: ClassVar[tuple[str, ...]] = ()  # kinds of column
    one_hot: ClassVar[bool] = True  # exactly one level a row
    pools: ClassVar[bool] = True  # its levels come from the data, so rare ones can be pooled

    column: str = ""
    parts: tuple[Term, ...] = ()
    l2: float | None = None
    alias: str | None = None  # its name, where the usual one is taken

    @property
    def columns(self) -> tuple[str, ...]:
        own = (self.column,) if not self.parts else ()
        return tuple(dict.fromkeys([*own, *(c for part in self.parts for c in part.columns)]))

    @property
    def name(self) -> str:
        return self.alias or self.usual_name

    @property
    def usual_name(self) -> str:
        return f"{self.function}({', '.join(p.name for p in self.parts) or self.column})"

    @property
    def reference(self) -> str | None:
        """The label of the level that the user chose to drop."""
        return None

    def walk(self) -> Iterator[Term]:
        yield self
        for part in self.parts:
            yield from part.walk()

    def rebuilt(self, change: Callable[[Any], Term]) -> Term:
        """The term with `change` applied to each of its parts, and then to itself."""
        return change(self.but(parts=tuple(part.rebuilt(change) for part in self.parts)))

    def but(self, **changes: Any) -> Self:
        return type(self)(**{f.name: getattr(self, f.name) for f in fields(self)} | changes)

    def __getstate__(self) -> dict[str, Any]:
        """Without what it has cached."""
        return {f.name: getattr(self, f.name) for f in fields(self)}

    def unpenalised(self) -> Self:
        """The term without what only concerns the fit, and not its columns."""
        return self.but(
            **{name: None for name in ("l2", "smooth", "monotone") if hasattr(self, name)}
        )

    def resolved(self, type_of: Callable[[str], pa.DataType], settings: Settings) -> Term:
        """Checked against the data's types, with the run's defaults filled in."""
        if not self.parts and kind(type_of(self.column)) not in (*self.accepts, "empty"):
            found = kind(type_of(self.column))
            raise InputError(
                f'{self.function}() needs {" or ".join(self.accepts)}, but column "{self.column}" '
                f"is {found}"
            )
        return self

    def encode(self, batch: Batch) -> list[Piece]:
        return [self.coded(batch)]

    def coded(self, batch: Batch) -> Coded:
        raise NotImplementedError

    def encode_row(self, row: Row) -> list[tuple[Any, float]]:
        """`encode` for one row of Python values: its keys, each with its value."""
        return [(self.key(row), 1.0)]

    def key(self, row: Row) -> Any:
        raise NotImplementedError

    def vocabulary(self, seen: pa.Array) -> Vocabulary:
        """The term's levels, in an order that depends on their values alone."""
        return Labels(seen.take(self.order(seen)))

    def order(self, labels: pa.Array) -> Ints:
        order = sorting(labels)
        missing = order == pc.index(labels, MISSING).as_py()
        return np.concatenate([order[~missing], order[missing]])

    def stored(self, labels: pa.Array) -> Vocabulary:
        """The vocabulary again, from a model file's labels."""
        return Labels(labels)

    def treatment(self, levels: int) -> str:
        return counted(levels, "level")

    def text(self) -> str:
        """The term as a user would write it."""
        defaults = {f.name: f.default for f in fields(self)}
        plain = self.column.isidentifier() and self.column.isascii()
        plain = plain and not keyword.iskeyword(self.column)
        column = self.column if plain else json.dumps(self.column, ensure_ascii=False)
        options = [
            f"{name}={_written(getattr(self, name))}"
            for name in sorted(self.options, key=("l2", "smooth").__contains__)
            if getattr(self, name) != defaults[name]
        ]
        arguments = [part.text() for part in self.parts] or [column]
        return f"{self.function}({', '.join(arguments + options)})"


def _written(value: Any) -> str:
    if isinstance(value, tuple) and all(isinstance(item, float) for item in value):
        return f"[{', '.join(map(number_text, value))}]"
    return number_text(value) if isinstance(value, float) else json.dumps(value, ensure_ascii=False)
