import numpy as np
import pyarrow as pa
import pytest
from pytest import approx
from sklearn import metrics as sk

import dlr
from tests.samples import by_name

TERMS = {"features": ["age", "num(income)", "city"]}


@pytest.fixture(scope="module")
def table(mixed):
    rows = np.arange(len(mixed))
    part = pa.array(rows % 4, mask=rows % 50 == 0)
    return pa.table(mixed.to_pydict() | {"row": rows, "group": rows // 30, "part": part})


def fitted_rows(table, **options):
    """With a level for each row, the model lists the rows that it was fitted on."""
    model = dlr.train(table, "y", features=["cat(row)"], solver="lbfgs", **options)
    return np.isin(
        table["row"], [int(level) for level in model.coefficients()["level"].to_pylist()[1:]]
    )


@pytest.mark.parametrize(
    "way",
    [{"holdout": 0.3}, {"holdout_by": "group"}, {"valid_where": "part == 1"}],
    ids=lambda way: next(iter(way)),
)
def test_holding_rows_out_equals_fitting_on_the_others(table, way):
    used = fitted_rows(table, **way)
    model = dlr.train(table, "y", **TERMS, **way)
    assert by_name(model) == approx(by_name(dlr.train(table.filter(used), "y", **TERMS)), abs=1e-9)
    held, found = table.filter(~used), model.info["metrics"]
    assert (found["label"], found["rows"]) == ("held out", len(held))
    assert found["log_loss"] == approx(sk.log_loss(held["y"], model.predict(held)), rel=1e-9)


def test_other_files_can_be_held_out(table, write):
    fit, held = write("fit.parquet", table[:2000]), write("held.parquet", table[2000:])
    model = dlr.train(fit, "y", valid=str(held), **TERMS)
    plain = dlr.train(fit, "y", **TERMS)
    assert by_name(model) == by_name(plain)
    expected = sk.roc_auc_score(table["y"][2000:], model.predict(table[2000:]))
    assert model.info["metrics"]["auc"] == approx(expected, rel=1e-9)
    assert plain.evaluate(fit)["label"] == model.evaluate(fit)["label"] == "training"
    assert plain.evaluate(held)["label"] is None
    with pytest.raises(dlr.InputError, match="also in the training data"):
        dlr.train(fit, "y", valid=str(fit))


def test_a_holdout_is_seeded_and_the_same_however_rows_are_stored(table, write):
    used = fitted_rows(table, holdout=0.3)
    assert used.mean() == approx(0.7, abs=0.03)
    assert (used != fitted_rows(table, holdout=0.3, seed=1)).any()
    stored = dlr.train(write("a.parquet", table, row_group_size=700), "y", holdout=0.3, **TERMS)
    assert by_name(stored) == approx(by_name(dlr.train(table.filter(used), "y", **TERMS)), abs=1e-9)


def test_groups_are_held_out_whole(table):
    assert set(fitted_rows(table, holdout_by="group").reshape(-1, 30).mean(axis=1)) == {0, 1}


def test_lists_are_refused_as_groups(table_t):
    with pytest.raises(dlr.InputError, match='"tags" is a list'):
        dlr.train(table_t.append_column("tags", pa.array([[1]] * 8)), "y", holdout_by="tags")


def test_held_out_rows_are_never_sampled(table):
    model = dlr.train(table, "y", valid_where="row >= 2000", sample_negatives=0.2, **TERMS)
    assert model.info["metrics"]["rows"] == model.info["metrics"]["weight"] == 1000


@pytest.mark.parametrize("where", ["row < 0", "row >= 0"])
def test_holding_out_no_rows_or_all_is_refused(table, where):
    with pytest.raises(dlr.InputError, match="rows are held out"):
        dlr.train(table, "y", valid_where=where)


MERITS = {  # of true positives, false positives and false negatives
    "f1": lambda tp, fp, fn: 2 * tp / (2 * tp + fp + fn),
    "precision=0.8": lambda tp, fp, fn: tp * (tp >= 0.8 * (tp + fp)),
    "recall=0.8": lambda tp, fp, fn: -fp if tp >= 0.8 * (tp + fn) else -np.inf,
    "cost=1:5": lambda tp, fp, fn: -fp - 5 * fn,
}


@pytest.mark.parametrize("goal", MERITS)
def test_no_threshold_meets_a_goal_better_than_the_chosen_one(table, goal):
    model = dlr.train(table, "y", valid_where="row >= 2000", threshold=goal, **TERMS)
    p, y = model.predict(table[2000:]), table["y"][2000:].to_numpy() == 1

    def merit(at):
        return MERITS[goal]((y & (p >= at)).sum(), (~y & (p >= at)).sum(), (y & (p < at)).sum())

    assert merit(model.info["threshold"]) == max(map(merit, p))
    assert model.info["metrics"]["label"] == "used for tuning"


def test_rows_of_a_training_file_are_held_out_only_if_they_are_not_fitted_on(table, write):
    path = str(write("t.parquet", table))
    options = {"valid": path, "valid_where": "row >= 2000"} | TERMS
    assert dlr.train(path, "y", where="row < 2000", **options).info["metrics"]["rows"] == 1000
    with pytest.raises(dlr.InputError, match="also in the training data"):
        dlr.train(path, "y", **options)


def test_the_design_has_the_rows_and_weights_of_the_fit(table):
    design = dlr.design(table, "y", valid_where="row >= 2000", class_weight="balanced", **TERMS)
    y, weight = design.y.compute(), design.weight.compute()
    assert y.tolist() == table["y"][:2000].to_pylist()
    assert np.bincount(y.astype(int), weight) == approx([1000, 1000])
    with pytest.raises(dlr.InputError, match="does not tune"):
        dlr.design(table, "y", tune=True)
