import csv
import io
import math

import pyarrow as pa
import pytest
from pytest import approx

import dlr
from tests.samples import T_COEFFICIENTS, T_OPTIONS


def read(text):
    return list(csv.DictReader(io.StringIO(text)))


@pytest.mark.parametrize(
    ("row", "levels"),
    [
        ({"age": 30, "city": "city c", "income": 42}, ["[30, inf)", "city c", "(per unit)"]),
        ({"age": 29, "city": "new", "income": None}, ["(-inf, 30)", "(unseen)", "(missing)"]),
    ],
)
def test_a_scorecards_points_add_up_to_the_score(mixed, row, levels):
    model = dlr.train(mixed, "y", features=["bin(age, edges=[30])", "city", "num(income)"], l2=0)
    card = {(r["term"], r["level"]): float(r["points"]) for r in read(model.export("scorecard"))}
    score = card["intercept", ""] + sum(
        card[term, level] * (row[term] if level == "(per unit)" else 1)
        for term, level in zip(row, levels, strict=True)
    )
    (p,) = model.predict(row)
    assert score == approx(600 + 20 * math.log2((1 - p) / p / 50), rel=0, abs=1e-9)


def test_the_csv_has_the_coefficients_and_the_effect_of_an_unseen_level(table_t):
    rows = read(dlr.train(table_t, "y", **T_OPTIONS).export("csv"))
    assert {row["name"]: float(row["coef"]) for row in rows} == approx(T_COEFFICIENTS)
    assert float(rows[1]["unseen"]) == approx(math.log(3))


@pytest.mark.parametrize("to", ["csv", "scorecard"])
def test_no_cell_is_a_formula(to, command):
    levels = ["=1+1", "@a", "+a", "-a", 'a,"b"\n<i>\\']
    dlr.train(pa.table({"=x": levels * 2, "y": [0, 1] * 5}), "y").save("m.dlr")
    rows = read(command("export", "m.dlr", "--to", to).stdout)[1:]
    assert {row["term"] for row in rows} == {"'=x"}
    assert {row["level"] for row in rows} >= {"'=1+1", "'@a", "'+a", "'-a", levels[-1]}


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--to", "pmml"], "--to"),
        (["--to", "sql", "--dialect", "postgre"], "postgres"),
        (["--to", "sql", "--table", "a..b"], "--table"),
        (["--to", "csv", "--keep", "g"], "--to sql"),
        (["--to", "scorecard", "--pdo", "0"], "--pdo"),
        (["--to", "scorecard"], "logit"),
        (["--to", "csv", "-o", "m.dlr"], "replace"),
    ],
)
def test_a_wrong_option_is_named(options, words, command, table_t):
    dlr.train(table_t, "y", link="probit").save("m.dlr")
    assert words in command("export", "m.dlr", *options, status=2).stderr


def test_a_level_named_unseen_is_told_from_the_fallback():
    model = dlr.train({"g": ["(unseen)", "a"] * 4, "y": [0, 1, 1, 1] * 2}, "y")
    levels = [row["level"] for row in read(model.export("scorecard"))]
    assert levels == ["", '"(unseen)"', "a", "(unseen)"]
