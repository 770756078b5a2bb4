import numpy as np
import pyarrow as pa
import pytest
from sklearn.metrics import roc_auc_score

import dlr

HOSTILE = "</text></title><script>window.ran=1</script><img src=x>\"'{{7*7}}"
FITS = {
    "binary": {"holdout": 0.2, "threshold": "f1"},
    "errors": {"l2": 0, "features": ["bin(age, 8)", "num(income)", "city", "cross(city, member)"]},
    "classes": {"target": "class", "family": "multinomial"},
    "contests": {"target": "class", "family": "multinomial", "multiclass": "ovo"},
    "regression": {"target": "income", "family": "gaussian"},
    "intercept": {"features": ["constant"]},
    "no terms": {},
    "unconverged": {"max_passes": 2, "solver": "lbfgs"},
    "million": {"features": ["hash(city, bits=20)", "age"]},
}


@pytest.fixture
def opened(browser, tmp_path):
    """Opens a model's report, and checks that it fetches nothing and fits the window."""
    page, events = browser.new_page(viewport={"width": 960, "height": 900}), []
    page.on("request", lambda request: events.append(request.url))
    page.on("console", lambda message: events.append(message.text))

    def open_(model, table, **options):
        path = tmp_path / "report.html"
        model.report(table, path, **options)
        page.goto(path.as_uri())
        assert events == [path.as_uri()]
        assert page.locator("script, img, a, link").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") <= 960
        assert path.stat().st_size < 200_000
        return page

    yield open_
    page.close()


@pytest.mark.filterwarnings("ignore::dlr.errors.ConvergenceWarning")
@pytest.mark.parametrize("name", FITS)
def test_every_kind_of_model_has_a_report(name, mixed, opened):
    classes = np.digitize(np.random.default_rng(0).normal(mixed["age"], 15), [40, 65])
    table = mixed.append_column("constant", [np.ones(len(mixed))])
    table = table.append_column("class", [classes]) if "target" in FITS[name] else table
    table = table.select(["constant", "y"]) if name == "no terms" else table
    model = dlr.train(table, **{"target": "y"} | FITS[name])
    page = opened(model, table)
    assert page.locator("section").count() == len(model.info["terms"])
    assert page.locator(".warning").count() == (name == "unconverged")
    assert page.locator("#classes").count() == (name in ("classes", "contests"))
    assert not {"nan", "inf", "None"} & set(page.inner_text("body").split())


def test_the_report_shows_the_auc_and_prints(mixed, opened):
    model = dlr.train(mixed, "y")
    page = opened(model, mixed)
    shown = page.locator(".figures div", has_text="ROC AUC").locator("b").inner_text()
    assert shown == f"{roc_auc_score(mixed['y'], model.predict(mixed)):.4f}"
    assert page.pdf().startswith(b"%PDF")


@pytest.mark.parametrize("where", ["y == 0", "age == 30 and city == 'city a'"])
def test_one_class_or_a_few_rows_still_give_a_report(mixed, opened, where):
    page = opened(dlr.train(mixed, "y", features=["*", "num(income)"]), mixed, where=where)
    assert page.locator("section").count() == 4


def test_hostile_names_stay_text(opened):
    target = f"y{HOSTILE}"
    table = pa.table({HOSTILE: [HOSTILE, "<b>"] * 6, target: [HOSTILE, "<b>", "=1"] * 4})
    page = opened(dlr.train(table, target, family="multinomial"), table)
    assert page.evaluate("window.ran") is None
    assert page.locator("#terms td").first.inner_text() == HOSTILE
    assert target in page.title()
    assert "<b>" in page.locator("svg .level").all_text_contents()


def test_a_block_with_no_labels_is_skipped(table_t, write, tmp_path):
    for day, y in enumerate([pa.array([0, 1] * 75_000), pa.nulls(150_000, pa.int64())]):
        write(f"data/{day}.parquet", {"g": ["a", "b", "b"] * 50_000, "y": y})
    dlr.train(table_t, "y").report(tmp_path / "data", tmp_path / "r.html")
    assert "150,000" in (tmp_path / "r.html").read_text()
