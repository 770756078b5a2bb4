"""Every option, declared once for the command line, Python and job files."""

from __future__ import annotations

import math
import numbers
import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from typing import Any

from dlr.errors import InputError, closest

MAX_BINS = 4096
_SIZE = re.compile(r"([\d.]+(?:e\d+)?)\s*(?:([kmgt])(i?))?b?", re.IGNORECASE)


@dataclass(frozen=True)
class Kind:
    """The values that an option takes. `parse` raises ValueError or TypeError on any other."""

    metavar: str
    expects: str
    parse: Callable[[Any], Any]
    repeats: bool = False


def _require(value: Any, condition: bool) -> Any:
    if not condition:
        raise ValueError(value)
    return value


def number(expects: str, allowed: Callable[[float], bool]) -> Kind:
    def parse(value: Any) -> float:
        parsed = float(_require(value, not isinstance(value, bool)))
        return float(_require(parsed, math.isfinite(parsed) and allowed(parsed)))

    return Kind("X", expects, parse)


def whole(low: int, high: float = math.inf) -> Kind:
    span = f"of at least {low}" if high == math.inf else f"from {low} to {high:,}"
    real = number("", lambda x: x.is_integer() and low <= x <= high)
    return Kind("N", f"a whole number {span}", lambda value: int(real.parse(value)))


def choice(*names: str) -> Kind:
    return Kind("|".join(names), f"one of {', '.join(names)}", lambda v: _require(v, v in names))


def text(metavar: str) -> Kind:
    return Kind(metavar, "text", lambda value: str(os.fspath(value)))


def texts(metavar: str) -> Kind:
    def parse(value: Any) -> tuple[str, ...]:
        items = [value] if isinstance(value, str | os.PathLike) else value
        _require(items, getattr(items, "ndim", 1) == 1)  # a frame would give its columns' names
        return tuple(str(os.fspath(item)) for item in items)

    return Kind(metavar, "text, or a list of texts", parse, repeats=True)


def _size(value: Any) -> int:
    match = _SIZE.fullmatch(str(value).strip())
    amount, prefix, binary = _require(match, match is not None).groups()
    power = "kmgt".index(prefix.lower()) + 1 if prefix else 0
    return int(float(amount) * (1024 if binary else 1000) ** power)


def _label(value: Any) -> str:
    value = value.item() if hasattr(value, "item") else value
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, numbers.Real) and float(value).is_integer():
        return str(math.trunc(value))
    return value.decode() if isinstance(value, bytes) else str(value)


def _threshold(value: Any) -> float | str:
    name, _, aim = str(value).replace(" ", "").lower().partition("=")
    if name in ("precision", "recall"):
        return f"{name}={RATE.parse(aim)}"
    if name == "cost":
        false_positive, false_negative = map(POSITIVE.parse, aim.split(":"))
        return f"cost={false_positive}:{false_negative}"
    return "f1" if (name, aim) == ("f1", "") else float(PROBABILITY.parse(value))


COLUMN = text("COL")
FLAG = Kind("", "true or false", lambda value: _require(value, isinstance(value, bool)))
STRENGTH = number("a number of at least 0", lambda x: x >= 0)
POSITIVE = number("a number above 0", lambda x: x > 0)
FRACTION = number("a number between 0 and 1", lambda x: 0 < x < 1)
RATE = number("a number above 0 and at most 1", lambda x: 0 < x <= 1)
PROBABILITY = number("a number from 0 to 1", lambda x: 0 <= x <= 1)
SIZE = Kind("SIZE", "a size such as 4GB or 512MiB", _size)
THRESHOLD = Kind("X|GOAL", "from 0 to 1, f1, precision=X, recall=X or cost=A:B", _threshold)
LABEL = Kind("VALUE", "a value of the target", _label)


def option(default: Any, kind: Kind, about: str, *, place: bool = False) -> Any:
    """`place` marks an option that says where to run or start, and so never changes the optimum."""
    return field(default=default, metadata={"kind": kind, "about": about, "place": place})


@dataclass(frozen=True)
class Settings:
    target: str | None = option(None, COLUMN, "The column to predict.")
    positive: str | None = option(None, LABEL, "The target's positive value.")
    features: tuple[str, ...] = option(("*",), texts("TERM"), "A term of the model; repeatable.")
    exclude: tuple[str, ...] = option((), texts("COL"), "Leave a column out of *; repeatable.")
    bins: int = option(32, whole(2, MAX_BINS), "Bins for a bare numeric column.")
    binning: str = option(
        "quantile", choice("quantile", "uniform", "none"), "What a bare numeric column becomes."
    )
    min_count: int = option(1, whole(1), "Pool levels with fewer rows as (rare).")
    max_levels: int = option(4_000_000, whole(1), "Keep at most this many levels of a term.")
    where: str | None = option(None, text("EXPR"), "Use only the rows that pass this filter.")
    weight: str | None = option(None, COLUMN, "Row weights; 2 equals the row twice.")
    offset: str | None = option(None, COLUMN, "A column that is added to the margin.")
    trials: str | None = option(None, COLUMN, "Trials, where the target counts successes.")
    family: str = option(
        "binomial",
        choice("binomial", "poisson", "gaussian", "gamma", "multinomial"),
        "The target's distribution.",
    )
    link: str | None = option(
        None,
        choice("logit", "probit", "cloglog", "log", "identity", "inverse"),
        "The link, if not the family's usual one.",
    )
    multiclass: str = option("softmax", choice("softmax", "ovr", "ovo"), "With multinomial.")
    l2: float = option(1.0, STRENGTH, "Ridge penalty; 1/C in scikit-learn.")
    l1: float = option(0.0, STRENGTH, "Lasso penalty; with l2, the elastic net.")
    smooth: float = option(0.0, STRENGTH, "Penalty on differences between neighbouring bins.")
    search_crosses: int | None = option(None, whole(0, 1000), "Find up to N pairs worth crossing.")
    tune: bool = option(False, FLAG, "Choose each term's strengths, and the crosses.")
    standardize: bool = option(True, FLAG, "Scale num() columns to unit variance for the penalty.")
    class_weight: str | None = option(None, choice("balanced"), "Weigh the classes equally.")
    sample_negatives: float | None = option(None, RATE, "Fit on this share of the negatives.")
    se: str | None = option(
        None, choice("model", "robust", "none"), "Standard errors (model, when unpenalised)."
    )
    threshold: float | str | None = option(
        None,
        THRESHOLD,
        "Probability for a positive label (0.5); or in training a goal for held-out rows: f1, "
        "precision=0.9, recall=0.8, cost=1:20.",
    )
    holdout: float | None = option(None, FRACTION, "Hold out this share of the rows, at random.")
    holdout_by: str | None = option(None, COLUMN, "Hold out whole groups of rows.")
    valid: tuple[str, ...] = option((), texts("DATA"), "Other files to hold out; repeatable.")
    valid_where: str | None = option(None, text("EXPR"), "Hold out the rows that pass this filter.")
    warm_start: str | None = option(
        None, text("MODEL"), "Start from this model's coefficients.", place=True
    )
    solver: str = option("auto", choice("auto", "newton", "lbfgs", "sgd", "gd"), "The solver.")
    tol: float | None = option(
        None, POSITIVE, "Stop at this relative gap to the optimum (1e-8; sgd 1e-3)."
    )
    max_passes: int | None = option(None, whole(1), "Stop after this many passes over the data.")
    batch_size: int | None = option(None, whole(1), "Rows in a batch of sgd.")
    learning_rate: float | None = option(None, POSITIVE, "First step size of sgd.")
    seed: int = option(0, whole(0, 2**32), "Seed of every random choice.")
    scheduler: str | None = option(None, text("ADDRESS"), "Use a running Dask cluster.", place=True)
    workers: int | None = option(
        None, whole(1, 1024), "Start a local cluster of N processes.", place=True
    )
    memory_limit: int | None = option(
        None, SIZE, "Memory for the whole run (half of the machine's).", place=True
    )
    cache_dir: str | None = option(
        None, text("DIR"), "Where blocks go that don't fit in memory.", place=True
    )
    checkpoint: str | None = option(
        None, text("DIR"), "The same command, run again, resumes from here.", place=True
    )

    @property
    def tunes(self) -> bool:
        return self.tune or bool(self.search_crosses)

    def of_model(self) -> dict[str, Any]:
        """The options that shape the model, as JSON values."""
        values = {f.name: getattr(self, f.name) for f in fields(self) if not f.metadata["place"]}
        values["valid"] = bool(self.valid)  # an address may hold credentials
        return {name: list(v) if isinstance(v, tuple) else v for name, v in values.items()}


# The options of predict, evaluate and report.
SCORING = ("where", "threshold", "scheduler", "workers", "memory_limit", "cache_dir")


def flag(name: str) -> str:
    return "--feature" if name == "features" else "--" + name.replace("_", "-")


def checked(name: str, kind: Kind, value: Any) -> Any:
    try:
        return kind.parse(value)
    except (ValueError, TypeError, OverflowError):
        raise InputError(f"{name} must be {kind.expects}, not {value!r}") from None


def parse(
    values: Mapping[str, Any],
    allowed: tuple[str, ...] | None = None,
    spelling: Callable[[str], str] = flag,
) -> Settings:
    """Settings from what a user wrote. None means the default."""
    kinds = {f.name: f.metadata["kind"] for f in fields(Settings)}
    known = allowed or tuple(kinds)
    for name in values:
        if name not in known:
            raise InputError(f'there is no option "{name}"; {closest(name, known)}')
    given = {k: checked(spelling(k), kinds[k], v) for k, v in values.items() if v is not None}
    if "scheduler" in given and "workers" in given:
        raise InputError("--workers starts a cluster and --scheduler uses a running one; give one")
    return Settings(**given)
