"""--warm-start changes where a fit starts, and not where it ends."""

import json

import numpy as np
import pytest

import dlr


def rows(levels, seed, shift=0):
    random = np.random.default_rng(seed)
    x, g = random.normal(shift, size=4000), random.choice(list(levels), 4000)
    z = x + np.array([ord(level) % 4 - 1.5 for level in g]) + random.logistic(size=4000)
    return {"x": x, "u": x % 1 + 100, "g": g, "y": z > 0, "k": np.digitize(z, [-1, 1])}


@pytest.fixture
def train(command):
    def train(data, out, *options):
        terms = ["-f", "bin(x, 6)", "-f", "num(u)", "-f", "g"]
        result = command("train", data, "-o", out, *terms, "--tol", 1e-13, "--json", *options)
        return json.loads(result.stdout), dlr.load(out).coefficients().to_pydict()

    return train


KINDS = [
    ["--target", "y"],
    ["--target", "y", "--l2", 0],
    ["--target", "k", "--family", "poisson"],
    ["--target", "k", "--family", "multinomial"],
]


@pytest.mark.parametrize("options", KINDS, ids=["ridge", "unpenalised", "poisson", "classes"])
def test_levels_that_come_go_and_move_reach_the_cold_optimum(write, train, options):
    train(write("old.parquet", rows("bcdef", 0)), "old.dlr", *options)
    new = write("new.parquet", rows("adefg", 1, shift=0.3))
    _, cold = train(new, "cold.dlr", *options)
    _, warm = train(new, "warm.dlr", *options, "--warm-start", "old.dlr")
    assert warm["name"] == cold["name"]
    assert warm["coef"] == pytest.approx(cold["coef"], abs=1e-5)


@pytest.mark.parametrize("options", KINDS, ids=["ridge", "unpenalised", "poisson", "classes"])
def test_a_start_at_the_optimum_saves_passes(write, train, options):
    data = write("data.parquet", rows("abc", 0))
    cold, _ = train(data, "cold.dlr", *options)
    warm, _ = train(data, "warm.dlr", *options, "--warm-start", "cold.dlr")
    assert warm["passes"] < cold["passes"]


def test_a_model_of_another_family_is_noted_and_not_used(write, train):
    data = write("data.parquet", rows("abc", 0))
    train(data, "old.dlr", *KINDS[2])
    summary, _ = train(data, "new.dlr", *KINDS[0], "--warm-start", "old.dlr")
    assert any("--warm-start was not used" in note for note in summary["notes"])
