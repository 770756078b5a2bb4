"""Fits that R, Stata, NIST and textbooks have published."""

import json

import pyarrow.parquet as pq
import pytest

import dlr

TABLES = (
    *("anes96", "anorexia", "birthwt", "cancer_gamma_log", "clotting_inverse", "dobson"),
    *("islr_default", "longley", "menarche", "sa_heart", "ships", "ucla_admissions"),
)
OPTIONS = ("target", "family", "link", "offset", "trials", "weight", "positive")
PARTS = 4


@pytest.mark.parametrize("name", TABLES)
def test_a_published_fit_is_reproduced(name, place, shared_data, write):
    """From one file on threads; cut into several on the cluster."""
    data = shared_data / "tables" / f"{name}.parquet"
    published = json.loads(data.with_suffix(".json").read_text())
    if place:
        table = pq.read_table(data)
        size = -(-len(table) // PARTS)
        for part in range(PARTS):
            data = write(f"parts/{part}.parquet", table.slice(part * size, size)).parent
    options = {key: published[key] for key in OPTIONS if key in published}
    model = dlr.train(data, features=published["terms"], l2=0, **options, **place)

    assert model.converged
    found = {row["name"]: row for row in model.coefficients().to_pylist()}
    assert {name for name, row in found.items() if row["se"] is not None} == set(published["coef"])
    for column in ("coef", "se"):
        for name, value in published[column].items():
            allowed = published["atol"] + published["rtol"] * abs(value)
            assert abs(found[name][column] - value) <= allowed, (name, column)
    for key in published.keys() & {"deviance", "null_deviance", "aic"}:
        assert model.info[key] == pytest.approx(published[key], rel=1e-4), key
