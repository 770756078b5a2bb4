import datetime
import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import dlr


@dataclass
class Site:
    """A job's folder. Day n is the nth of March 2024; day 5 is the first with a full window."""

    folder: Path

    @property
    def job(self):
        return self.folder / "job.toml"

    @property
    def current(self):
        return self.folder / "registry" / "current.dlr"

    def date(self, day):
        return datetime.date(2024, 2, 29) + datetime.timedelta(day)

    def configure(self, window=(), gate=(), registry=(), **options):
        sections = {
            "": {"data": "data", "target": "y"} | options,
            "[window]": {"column": "date", "days": 4} | dict(window),
            "[gate]": dict(gate),
            "[registry]": {"path": "registry"} | dict(registry),
        }
        self.job.write_text(
            "".join(
                f"{name}\n" + "".join(f"{key} = {json.dumps(v)}\n" for key, v in values.items())
                for name, values in sections.items()
            )
        )

    def rows(self, day, rows=1500, rate=0.5):
        random = np.random.default_rng(day)
        x, g = random.normal(size=rows), random.integers(3, size=rows)
        margin = np.log(rate / (1 - rate)) + 0.6 * x + 0.3 * (g - 1)
        y = (margin > random.logistic(size=rows)).astype(int)
        return {"x": 50 + 10 * x, "g": np.array(list("abc"))[g], "y": y}

    def path(self, day):
        return self.folder / "data" / f"date={self.date(day)}" / "0.parquet"

    def put(self, day, columns=None):
        self.path(day).parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(pa.table(columns or self.rows(day)), self.path(day))

    def spoil(self, day):
        rows = self.rows(day)
        self.put(day, rows | {"x": rows["x"] * 100})

    def night(self, day, status="promoted", **options):
        result = dlr.retrain(self.job, self.date(day), **options)
        assert result["status"] == status, result
        return result

    def fitted(self, day, **options):
        """The days that a night, which must promote, fits on."""
        return [int(date[-2:]) for date in self.night(day, **options)["fitted_days"]]

    def coefficients(self, model=None):
        table = (model or dlr.load(self.current)).coefficients().to_pydict()
        return dict(zip(table["name"], table["coef"], strict=True))

    def snapshot(self, name="registry"):
        files = (path for path in (self.folder / name).rglob("*") if path.is_file())
        return {path: path.read_bytes() for path in files}


@pytest.fixture
def bare(tmp_path):
    site = Site(tmp_path)
    site.configure()
    return site


@pytest.fixture
def site(bare):
    for day in range(1, 11):
        bare.put(day)
    bare.configure(features=["bin(x, 4)", "g"])
    return bare
