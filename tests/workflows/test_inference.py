"""Standard errors, tests and fit statistics, against statsmodels."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import stats

import dlr

pytestmark = pytest.mark.filterwarnings(
    "ignore::statsmodels.tools.sm_exceptions.DomainWarning",
    "ignore::statsmodels.tools.sm_exceptions.SpecificationWarning",
)

ROWS = 400
TERMS = ["num(x)", "cat(g, ref='a')"]
NAMES = ["intercept", "x", "g=b", "g=c"]
FAMILIES = {
    "binomial": (sm.families.Binomial, ("logit", "probit", "cloglog", "log", "identity")),
    "poisson": (sm.families.Poisson, ("log", "identity", "inverse")),
    "gaussian": (sm.families.Gaussian, ("identity", "log", "inverse")),
    "gamma": (sm.families.Gamma, ("inverse", "log", "identity")),
}
LINKS = {
    "logit": sm.families.links.Logit,
    "probit": sm.families.links.Probit,
    "cloglog": sm.families.links.CLogLog,
    "log": sm.families.links.Log,
    "identity": sm.families.links.Identity,
    "inverse": sm.families.links.InversePower,
}
EVERY = [(family, link) for family, (_, links) in FAMILIES.items() for link in links]


@pytest.fixture(scope="module")
def frame():
    """A target for each family, under the family's name."""
    rng = np.random.default_rng(1)
    x, level, n = rng.uniform(2, 4, ROWS), rng.integers(3, size=ROWS), rng.integers(1, 9, ROWS)
    mean = 0.1 * x + 0.06 * level
    return pd.DataFrame(
        {
            "x": x,
            "g": np.array(list("abc"))[level],
            "w": rng.integers(1, 4, ROWS),
            "o": rng.uniform(-0.01, 0.01, ROWS),
            "n": n,
            "successes": rng.binomial(n, mean),
            "binomial": rng.binomial(1, mean),
            "poisson": rng.poisson(10 * mean),
            "gaussian": rng.normal(10 * mean, mean),
            "gamma": rng.gamma(4, mean),
            "classes": rng.binomial(2, mean),
        }
    )


def columns(frame):
    return np.column_stack([np.ones(len(frame)), frame.x, frame.g == "b", frame.g == "c"])


def theirs(frame, family, link, y=None, **options):
    """Each row is repeated as often as its weight says."""
    frame = frame.loc[frame.index.repeat(frame.w)]
    y = frame[family] if y is None else y(frame)
    kind = FAMILIES[family][0](LINKS[link](), check_link=False)
    model = sm.GLM(np.asarray(y, float), columns(frame), kind, offset=frame.o.to_numpy())
    start = model.fit(tol=1e-13, tol_criterion="params").params
    if "cov_type" in options:  # its Newton fit is the one that uses observed information
        options |= {"method": "newton", "max_start_irls": 0}
    return model.fit(start, **options)


def ours(frame, family, link, **options):
    options = {"target": family, "weight": "w", "offset": "o", "l2": 0} | options
    return dlr.train(frame, features=TERMS, family=family, link=link, **options)


def table(model, names=NAMES):
    return model.coefficients(0.9).to_pandas().set_index("name").loc[names]


def assert_same_inference(model, expected):
    found = table(model)
    assert_allclose(found.coef, expected.params, rtol=1e-7)
    assert_allclose(found.se, expected.bse, rtol=1e-6)
    assert_allclose(found.z, expected.tvalues, rtol=1e-6)
    assert_allclose(found.p, expected.pvalues, rtol=1e-4, atol=1e-100)
    assert_allclose(found[["lower", "upper"]], expected.conf_int(0.1), rtol=1e-6, atol=1e-8)
    for term, places in zip(model.info["terms"], ([1], [2, 3]), strict=True):
        test = expected.wald_test(np.eye(4)[places], use_f=False, scalar=True)
        assert term["df"] == len(places)
        assert_allclose(term["chi2"], test.statistic, rtol=1e-6)
        assert_allclose(term["p"], test.pvalue, rtol=1e-4, atol=1e-100)


@pytest.mark.parametrize(("family", "link"), EVERY)
def test_model_based_inference_matches_statsmodels(frame, family, link):
    estimated = family in ("gaussian", "gamma")
    model, expected = ours(frame, family, link), theirs(frame, family, link, use_t=estimated)
    assert_same_inference(model, expected)
    info, rows = model.info, frame.w.sum()
    assert info["df_residual"] == rows - 4
    assert_allclose(info["dispersion"], expected.scale, rtol=1e-7)
    assert_allclose(info["deviance"], expected.deviance, rtol=1e-9)
    assert_allclose(info["null_deviance"], expected.null_deviance, rtol=1e-7)
    # R counts the dispersion as a parameter, and here takes it as the deviance over the rows.
    scale = expected.deviance / rows if estimated else 1
    misfit = -2 * expected.family.loglike(expected.model.endog, expected.mu, scale=scale)
    assert_allclose(info["aic"], misfit + 2 * (4 + estimated), rtol=1e-9)
    assert_allclose(info["bic"], misfit + np.log(rows) * (4 + estimated), rtol=1e-9)


@pytest.mark.parametrize(("family", "link"), EVERY)
def test_robust_inference_matches_statsmodels(frame, family, link):
    expected = theirs(frame, family, link, cov_type="HC0")
    assert_same_inference(ours(frame, family, link, se="robust"), expected)


@pytest.mark.parametrize("link", ["logit", "probit"])
@pytest.mark.parametrize(("se", "options"), [("model", {}), ("robust", {"cov_type": "HC0"})])
def test_trials_match_statsmodels(frame, link, se, options):
    def counts(rows):
        return np.column_stack([rows.successes, rows.n - rows.successes])

    model = ours(frame, "binomial", link, target="successes", trials="n", se=se)
    expected = theirs(frame, "binomial", link, counts, **options)
    assert_same_inference(model, expected)
    assert_allclose(model.info["deviance"], expected.deviance)
    assert_allclose(model.info["aic"], expected.aic)
    assert_allclose(model.info["bic"], expected.bic_llf)


@pytest.mark.parametrize(("se", "kind"), [("model", "nonrobust"), ("robust", "HC0")])
def test_softmax_inference_matches_statsmodels(frame, se, kind):
    model = dlr.train(frame, "classes", features=TERMS, family="multinomial", l2=0, se=se)
    expected = sm.MNLogit(frame.classes.to_numpy(), columns(frame)).fit(cov_type=kind, disp=False)
    found = table(model, [f"{k}:{name}" for k in (1, 2) for name in NAMES])
    assert_allclose(found.coef, expected.params.T.ravel(), rtol=1e-6)
    assert_allclose(found.se, expected.bse.T.ravel(), rtol=1e-6)
    assert_allclose([model.info["aic"], model.info["bic"]], [expected.aic, expected.bic])
    test = expected.wald_test(np.eye(8)[[2, 3, 6, 7]], scalar=True)
    assert model.info["terms"][1]["df"] == 4
    assert_allclose(model.info["terms"][1]["chi2"], test.statistic, rtol=1e-6)


@pytest.mark.parametrize(
    ("target", "family"), [("binomial", "binomial"), ("classes", "multinomial")]
)
def test_a_faint_penalty_leaves_wald_tests_and_aic_as_they_were(frame, target, family):
    options = {"features": ["num(x)", "g"], "family": family, "se": "model"}
    free, faint = (dlr.train(frame, target, l2=l2, **options).info for l2 in (0, 1e-4))
    assert any("approximate" in note for note in faint["notes"])
    assert faint["aic"] == pytest.approx(free["aic"])
    for a, b in zip(faint["terms"], free["terms"], strict=True):
        assert (a["chi2"], a["df"]) == pytest.approx((b["chi2"], b["df"]), rel=1e-4)


def test_odds_ratios_have_the_limits_of_a_two_by_two_table(table_t):
    model = dlr.train(table_t, "y", features=["cat(g, ref='a')"], l2=0)
    reach = stats.norm.ppf(0.95) * np.sqrt(2 + 2 / 3)
    found = table(model, "g=b")[["ratio_lower", "ratio", "ratio_upper"]].astype(float)
    assert_allclose(found, 9 * np.exp([-reach, 0, reach]))


@pytest.mark.parametrize("options", [{"se": "none"}, {"l2": 1}, {"l1": 1, "se": "model"}])
def test_there_are_no_errors_when_declined_or_penalised(frame, options):
    assert table(ours(frame, "poisson", "log", **options)).se.isna().all()


def test_errors_past_20000_columns_are_refused_with_the_limit(command, write):
    ids = np.arange(40_020)
    data = write("wide.parquet", {"id": ids // 2, "y": ids % 2})
    train = ("train", data, "--target", "y", "-f", "cat(id)", "-o", "m.dlr")
    assert "limited to 20,000 columns" in command(*train, "--se", "model", status=2).stderr
    assert "limited to 20,000 columns" in command(*train, "--l2", "0").stderr
