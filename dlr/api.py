"""The Python interface. Workflows are imported on use, so that scoring loads no Dask."""

from __future__ import annotations

import os
import warnings
from collections.abc import Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from dlr import settings
from dlr.arrays import Floats
from dlr.data import frames, output
from dlr.data.source import is_paths
from dlr.data.storage import locate
from dlr.errors import ConvergenceWarning
from dlr.model import file, scoring
from dlr.model.fitted import Fitted
from dlr.reporting import text
from dlr.settings import SCORING

if TYPE_CHECKING:
    from dlr.workflows.design import Design

Path = str | os.PathLike[str]
_SHARED_ROWS = 100_000  # a frame with more is scored on all cores


class Model:
    """A fitted model. It never changes, so threads may share it."""

    def __init__(self, fitted: Fitted) -> None:
        self.fitted = fitted

    def __repr__(self) -> str:
        return text.training_summary(self.fitted)

    @property
    def converged(self) -> bool:
        return self.fitted.facts.converged

    @property
    def notes(self) -> list[str]:
        return list(self.fitted.facts.notes)

    @property
    def classes(self) -> list[Any]:
        """In the order of `predict`'s columns. Of two, the second is the positive one."""
        return list(self.fitted.class_values.to_pylist()) if self.fitted.target.classes else []

    @property
    def info(self) -> dict[str, Any]:
        """What `dlr train --json` prints: rows, passes, objective, deviance and so on."""
        fitted = self.fitted
        two = fitted.family.name == "binomial"
        return asdict(fitted.facts) | {
            "target": fitted.target.column,
            "family": fitted.target.family,
            "link": fitted.family.link_name,
            "classes": self.classes,
            "positive": self.classes[1] if two and self.classes else None,
            "threshold": fitted.threshold if two else None,
        }

    def coefficients(self, level: float | None = None) -> pa.Table:
        """With a `level` such as 0.95, also confidence limits and odds or rate ratios."""
        if level is None:
            return self.fitted.table()
        return self.fitted.table_with_intervals(settings.checked("level", settings.FRACTION, level))

    def summary(self, most: int | None = 200) -> str:
        """What `dlr show` prints."""
        return text.model_summary(self.fitted, most)

    def save(self, path: Path) -> None:
        file.save(self.fitted, output.destination(path, ()))

    def predict(self, data: Any, **options: Any) -> Floats:
        """The mean for each row: (rows,), or (rows, classes) for a multinomial model."""
        self._warn()
        if not options and frames.is_small(data, _SHARED_ROWS) and not is_paths(data):
            return scoring.predict(self.fitted, data)
        from dlr.workflows.predict import predict_means

        return predict_means(self.fitted, data, settings.parse(options, SCORING))

    def predict_to(
        self,
        data: Any,
        path: Path,
        keep: Sequence[str] = (),
        explain: int | None = None,
        **options: Any,
    ) -> dict[str, Any]:
        """Write predictions as `dlr predict` does. Returns the number of rows, and notes."""
        from dlr.workflows.predict import predict_to

        self._warn()
        target = output.destination(path, [data], folder=not output.is_one_file(path))
        keep = settings.checked("keep", settings.texts("COL"), keep)
        explain = (
            None if explain is None else settings.checked("--explain", settings.whole(0), explain)
        )
        return predict_to(
            self.fitted, data, target, keep, explain, settings.parse(options, SCORING)
        )

    def evaluate(self, data: Any, by: str | None = None, **options: Any) -> dict[str, Any]:
        """What `dlr evaluate --json` prints."""
        from dlr.workflows.evaluate import judged

        self._warn()
        return judged(self.fitted, data, settings.parse(options, SCORING), by)[0]

    def report(self, data: Any, path: Path, **options: Any) -> None:
        """Write the HTML report of the model on this data."""
        from dlr.reporting.report import report

        self._warn()
        target = output.destination(path, [data])
        target.write(report(self.fitted, data, settings.parse(options, SCORING)).encode())

    def export(
        self,
        to: str,
        *,
        dialect: str | None = None,
        table: str | None = None,
        keep: Sequence[str] = (),
        points: bool = False,
        base_score: float | None = None,
        base_odds: float | None = None,
        pdo: float | None = None,
    ) -> str:
        """The text that `dlr export` writes. `to` is sql, scorecard or csv."""
        from dlr.reporting.export import export

        self._warn()
        scale = {"base_score": base_score, "base_odds": base_odds, "pdo": pdo}
        return export(self.fitted, to, dialect, table, keep, points, **scale)

    def _warn(self) -> None:
        if self.fitted.warning:
            warnings.warn(self.fitted.warning, ConvergenceWarning, stacklevel=3)


def train(data: Any, target: str | None = None, **options: Any) -> Model:
    """Fit a model. `data` is paths, an Arrow table or dataset, or a pandas, Polars or Dask frame.

    The options are those of `dlr train`, with underscores: see docs/reference.md.
    """
    chosen = settings.parse({"target": target} | options)
    from dlr.workflows.train import train

    model = Model(train(data, chosen))
    model._warn()
    return model


def design(data: Any, target: str | None = None, **options: Any) -> Design:
    """The matrix that `train` would fit with these options, as Dask arrays."""
    from dlr.workflows.design import design

    return design(data, settings.parse({"target": target} | options))


def load(path: Path) -> Model:
    return Model(file.load(locate(path)))


def predict(model: Model | Path, data: Any, **options: Any) -> Floats:
    return (model if isinstance(model, Model) else load(model)).predict(data, **options)


def evaluate(model: Model | Path, data: Any, **options: Any) -> dict[str, Any]:
    return (model if isinstance(model, Model) else load(model)).evaluate(data, **options)


def retrain(
    job: Path, date: Any = None, fresh: bool = False, force: bool = False
) -> dict[str, Any]:
    """One night of a job. Returns what `dlr retrain --json` prints; a refusal is no exception."""
    from dlr.nightly import commands
    from dlr.nightly.job import DATE, read_job

    day = None if date is None else settings.checked("--date", DATE, date)
    return commands.retrain(read_job(job), day, fresh, force)


def history(job: Path) -> dict[str, Any]:
    from dlr.nightly import commands
    from dlr.nightly.job import read_job

    return commands.history(read_job(job))


def rollback(job: Path, version: str | None = None) -> dict[str, Any]:
    from dlr.nightly import commands
    from dlr.nightly.job import read_job

    return commands.rollback(read_job(job), version)
