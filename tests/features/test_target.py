import math

import pyarrow as pa
import pytest
from pytest import approx

import dlr
from tests.samples import T_COEFFICIENTS, T_OPTIONS, by_name

PAIRS = [(0, 1), (-1, 1), (0.0, 1.0), (False, True), ("no", "yes"), ("No", "Yes"), ("0", "1")]


@pytest.mark.parametrize("pair", PAIRS, ids=str)
def test_of_a_usual_pair_the_second_is_positive_even_if_commoner(table_t, write, pair):
    table = table_t.set_column(1, "y", [[pair[y] for y in table_t["y"].to_pylist()]])
    assert by_name(dlr.train(write("t.parquet", table), "y", **T_OPTIONS)) == approx(T_COEFFICIENTS)
    assert dlr.train(table[3:], "y").info["positive"] == pair[1]


@pytest.mark.parametrize(("common", "rare"), [("ham", "spam"), ("stay", "leave"), (2, 1), (1, 2)])
def test_otherwise_the_rarer_is_positive_unless_one_is_named(common, rare):
    table = pa.table({"g": list("aaaabbbb"), "y": [common, common, common, rare] * 2})
    assert dlr.train(table, "y").predict({"g": "a"}) == approx([0.25])
    assert dlr.train(table, "y", positive=common).predict({"g": "a"}) == approx([0.75])


@pytest.mark.parametrize("labels", [("no", "yes", "maybe"), (0, 1, 2), (0.0, 1.0, 0.5)], ids=str)
def test_a_third_label_in_the_last_file_is_listed_with_counts(write, tmp_path, labels):
    write("1.parquet", {"g": ["a", "b"] * 150_000, "y": [*labels[:2], labels[0]] * 100_000})
    write("2.parquet", {"g": ["a"] * 7, "y": [labels[2]] * 7})
    with pytest.raises(dlr.InputError) as caught:
        dlr.train(tmp_path, "y")
    for part in (str(labels[2]), "200,000", "100,000", "7"):
        assert part in str(caught.value).replace(str(tmp_path), "")


@pytest.mark.parametrize("y", [[1, 1], [0, 0], [True, True], ["x", "x"], [1, None], [None, None]])
def test_fewer_than_two_classes_is_an_error(y):
    with pytest.raises(dlr.InputError, match='"y"'):
        dlr.train(pa.table({"g": ["a", "b"], "y": y}), "y")


@pytest.mark.parametrize("missing", [None, math.nan])
def test_rows_with_no_target_are_skipped_and_counted(table_t, missing):
    columns = {"g": [*table_t["g"].to_pylist(), "a", "c"], "y": table_t["y"].to_pylist()}
    columns["y"] += [missing] * 2
    model = dlr.train(pa.table(columns), "y", **T_OPTIONS)
    assert (model.info["rows"], model.info["skipped_rows"]) == (8, 2)
    assert by_name(model) == approx(T_COEFFICIENTS)


@pytest.mark.parametrize(
    ("options", "value"),
    [
        *(({"features": ["num(v)"]}, value) for value in (math.inf, -math.inf)),
        *(({"weight": "v"}, value) for value in (math.inf, -math.inf, -1.0, math.nan)),
        *(({"offset": "v"}, value) for value in (math.inf, -math.inf, math.nan)),
    ],
    ids=str,
)
def test_an_impossible_number_is_named_with_its_file_and_column(
    table_t, write, tmp_path, options, value
):
    write("1.parquet", table_t.append_column("v", [[1.0] * 8]))
    write("2.parquet", table_t.append_column("v", [[1.0] * 7 + [value]]))
    with pytest.raises(dlr.InputError, match=r'2\.parquet.*"v"'):
        dlr.train(tmp_path, "y", **options)


def test_weights_that_are_all_zero_are_an_error(table_t):
    with pytest.raises(dlr.InputError, match="weigh"):
        dlr.train(table_t.append_column("w", [[0.0] * 8]), "y", weight="w")
