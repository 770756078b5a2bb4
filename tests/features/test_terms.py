import datetime

import numpy as np
import pyarrow as pa
import pytest
from pytest import approx

import dlr
from tests.samples import by_name, counts


def test_star_leaves_out_what_cannot_help_and_says_so(command, write, mixed):
    rows = len(mixed)
    useless = {
        "when": [datetime.date(2020, 1, 1) + datetime.timedelta(i % 9) for i in range(rows)],
        "nested": [{"a": i % 3} for i in range(rows)],
        "same_number": [1.5] * rows,
        "same_text": ["x"] * rows,
        "all_null": pa.nulls(rows, pa.float64()),
        "user_id": [f"user-{i}" for i in range(rows)],
        "row_number": np.arange(rows),
    }
    data = write("t.parquet", mixed.to_pydict() | useless)
    result = command("train", data, "--target", "y", "--exclude", "member", "-o", "m.dlr")
    assert {name.partition("=")[0] for name in counts(dlr.load("m.dlr"))} == {
        "age",
        "income",
        "city",
    }
    assert [name for name in useless if name not in result.output] == []


def test_star_does_not_repeat_a_column_that_has_a_term(mixed):
    names = counts(dlr.train(mixed, "y", features=["*", "num(age)"]))
    assert [name for name in names if name.startswith("age")] == ["age"]


def test_binning_none_makes_plain_numbers(mixed):
    names = counts(dlr.train(mixed, "y", features=["age", "income"], binning="none"))
    assert list(names) == ["age", "income", "income=(missing)"]


@pytest.mark.parametrize(
    ("values", "levels"),
    [(["a", "b"], ["a", "b"]), ([b"a", b"b"], ["a", "b"]), ([False, True], ["false", "true"])],
)
def test_text_bytes_and_booleans_are_levels_and_null_is_one_more(values, levels):
    table = pa.table({"g": [*values, values[1], None], "y": [0, 1, 0, 1]})
    expected = {f"g={levels[0]}": 1, f"g={levels[1]}": 2, "g=(missing)": 1}
    assert counts(dlr.train(table, "y")) == expected


def test_unpenalised_the_commonest_level_is_the_reference():
    model = dlr.train(pa.table({"g": list("aabbbcc"), "y": [0, 1, 0, 0, 1, 0, 1]}), "y", l2=0)
    assert (by_name(model)["g=b"], by_name(model, "se")["g=b"]) == (0, None)
    assert by_name(model)["g=a"] == approx(np.log(2))


def test_a_missing_number_is_the_mean_plus_an_indicator():
    table = pa.table(
        {"x": [0.0] * 4 + [2.0] * 4 + [None] * 3, "y": [1, 0, 0, 0, 1, 1, 1, 0, 1, 1, 0]}
    )
    expected = {"intercept": -np.log(3), "x": np.log(3), "x=(missing)": np.log(2)}
    assert by_name(dlr.train(table, "y", features=["num(x)"], l2=0)) == approx(expected)


@pytest.mark.parametrize("name", ["hours-per-week", "a b", "cat(x)", "größe", "class", "a.b"])
def test_an_odd_name_works_bare_and_quoted(name):
    table = pa.table({name: [1, 1, 2, 2], "y": [0, 1, 0, 1]})
    for term in (name, f'bin("{name}", 8)'):
        assert list(counts(dlr.train(table, "y", features=[term])).values()) == [2, 2]


@pytest.mark.parametrize(
    "term",
    [
        "",
        "bin(age",
        "bin()",
        "bins(age)",
        "bin(age, 0)",
        "bin(age, 2.5)",
        "bin(age, 2 + 2)",
        "bin(age, size=3)",
        'bin(age, method="magic")',
        "bin(age, edges=[30, 18])",
        'bin(age, edges=["a"])',
        "bin(city)",
        "num(age, income)",
        "age + income",
    ],
)
def test_a_malformed_term_is_an_input_error(mixed, term):
    with pytest.raises(dlr.InputError):
        dlr.train(mixed, "y", features=[term])


def test_a_term_is_never_evaluated(mixed, tmp_path):
    with pytest.raises(dlr.InputError):
        dlr.train(mixed, "y", features=[f"bin(age, open({str(tmp_path / 'made')!r}, 'w'))"])
    assert not list(tmp_path.iterdir())


def test_numbers_whose_squares_overflow_are_refused():
    table = pa.table({"x": [-1e200, 1e200, 0, 5], "y": [0, 1, 0, 1]})
    with pytest.raises(dlr.InputError, match=r"x: .*rescale"):
        dlr.train(table, "y", features=["num(x)"])
