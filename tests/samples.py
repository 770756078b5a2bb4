"""Seeded tables, and short ways to read a model."""

import math

import numpy as np
import pyarrow as pa

T_OPTIONS = {"features": ['cat(g, ref="a")'], "l2": 0}
T_COEFFICIENTS = {"intercept": -math.log(3), "g=a": 0, "g=b": 2 * math.log(3)}


def mixed(rows, seed=0):
    """Numbers, text and booleans, some of them missing, with a target `y` that depends on all."""
    random = np.random.default_rng(seed)
    age, income = random.integers(18, 90, rows), random.normal(50, 10, rows)
    city, member = random.integers(0, 12, rows), random.random(rows) < 0.3
    margin = np.sin(age / 10) + (income - 50) / 15 + np.cos(city) + member - 1
    names = pa.array([f"city {letter}" for letter in "abcdefghijkl"])
    return pa.table(
        {
            "age": age,
            "income": pa.array(income, mask=random.random(rows) < 0.05),
            "city": names.take(pa.array(city, mask=random.random(rows) < 0.05)),
            "member": member,
            "y": (random.logistic(size=rows) < margin).astype(np.int8),
        }
    )


def by_name(model, column="coef"):
    table = model.coefficients()
    return dict(zip(table["name"].to_pylist(), table[column].to_pylist(), strict=True))


def counts(model):
    """The training rows in each column but the intercept."""
    return {name: rows for name, rows in by_name(model, "count").items() if name != "intercept"}
