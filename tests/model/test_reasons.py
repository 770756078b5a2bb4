import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pytest import approx

import dlr
from dlr.model import reasons
from tests.samples import by_name

TERMS = ["age", "num(income)", "cross(city, member)", "bag(tags)", "hash(city, 3)"]


@pytest.fixture(scope="module")
def table(mixed):
    tags = pa.array([["a"], ["a", "b"], [], None]).take(np.arange(len(mixed)) % 4)
    return mixed.append_column("tags", tags).append_column("k", [np.arange(len(mixed)) % 3])


def explained(model, table, most, folder):
    model.predict_to(table, folder / "out.parquet", explain=most)
    return pq.read_table(folder / "out.parquet").to_pandas()


@pytest.mark.parametrize("most", [2, 9])
def test_reasons_come_largest_first_and_add_up_to_the_margin(table, most, tmp_path):
    found = explained(dlr.train(table[:200], "y", features=TERMS), table, most, tmp_path)
    effects, p = found.filter(like="_effect").to_numpy(), found["prediction"].to_numpy()
    total = found["reason_base"] + effects.sum(axis=1) + found["reason_rest"]
    assert total.to_numpy() == approx(np.log(p / (1 - p)), rel=0, abs=1e-9)
    assert (np.diff(np.abs(effects)) <= 0).all()
    assert np.ptp(found["reason_base"]) < 1e-12
    assert effects.shape[1] == min(most, len(TERMS))


def test_a_reason_is_the_level_and_its_distance_from_the_average_row(table_t, tmp_path):
    found = explained(dlr.train(table_t, "y", l2=0), {"g": ["a", "b", "new"]}, 1, tmp_path)
    assert list(found["reason_1"]) == ["g=a", "g=b", "g=(unseen)"]
    assert list(found["reason_1_effect"]) == approx([-np.log(3), np.log(3), 0], abs=1e-7)


def test_with_several_classes_reasons_explain_the_label(table, tmp_path):
    model = dlr.train(table, "k", features=["num(age)", "member"], family="multinomial")
    found, coef = explained(model, table[:50], 1, tmp_path), by_name(model)
    margins = [
        coef[f"{k}:intercept"]
        + coef[f"{k}:age"] * row["age"]
        + coef[f"{k}:member={row['member']}".lower()]
        for k, row in zip(found["label"], table[:50].to_pylist(), strict=True)
    ]
    total = found["reason_base"] + found["reason_1_effect"] + found["reason_rest"]
    assert list(total) == approx(margins, rel=0, abs=1e-9)


@pytest.mark.parametrize("target", ["y", "k"])
def test_a_row_has_the_same_reasons_wherever_it_lies(table, target, tmp_path, monkeypatch):
    family = "binomial" if target == "y" else "multinomial"
    model = dlr.train(table, target, features=TERMS, family=family)
    whole = explained(model, table, 3, tmp_path)
    monkeypatch.setattr(reasons, "_TILE", 0)
    monkeypatch.setattr(reasons, "_LEAST_TILE", 97)
    assert len(table) > 97 and explained(model, table, 3, tmp_path).equals(whole)
