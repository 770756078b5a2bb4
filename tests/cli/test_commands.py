import json
import math
from pathlib import Path

import pytest
from pytest import approx

from tests.samples import T_COEFFICIENTS

TRAIN = ("train", "t.parquet", "--target", "y", "-o", "m.dlr")
T_LOSS = -(0.25 * math.log(0.25) + 0.75 * math.log(0.75))


@pytest.fixture(autouse=True)
def data(write, table_t):
    return write("t.parquet", table_t)


def error_of(result):
    assert not result.stdout
    assert "Traceback" not in result.stderr and "a fault in dlr" not in result.stderr
    error = result.stderr[result.stderr.index("error:") :]
    assert len(error.splitlines()) <= 2
    return error


def test_json_is_one_object_with_the_promised_fields(command):
    trained = json.loads(command(*TRAIN, "-f", 'cat(g, ref="a")', "--l2", 0, "--json").stdout)
    assert {"columns", "solver", "passes", "seconds", "notes"} <= trained.keys()
    assert (trained["rows"], trained["skipped_rows"], trained["converged"]) == (8, 0, True)
    assert trained["objective"] == approx(T_LOSS)

    judged = json.loads(command("evaluate", "m.dlr", "t.parquet", "--json").stdout)
    assert (judged["rows"], judged["log_loss"], judged["auc"]) == approx((8, T_LOSS, 0.75))

    shown = json.loads(command("show", "m.dlr", "--json").stdout)
    assert {row["name"]: row["coef"] for row in shown["coefficients"]} == approx(T_COEFFICIENTS)


def test_results_go_to_standard_output_and_plain_progress_to_standard_error(command, write, mixed):
    write("t.parquet", mixed)
    result = command(*TRAIN)
    for word in ("age", "income", "city", "member", "3,000", "converged"):
        assert word in result.stdout.lower()
    assert "Encoding" in result.stderr and "Encoding" not in result.stdout
    assert not {"\x1b", "\r"} & set(result.output)


def test_show_and_evaluate_print_their_figures(command):
    command(*TRAIN, "-f", 'cat(g, ref="a")', "--l2", 0)
    (line,) = [line for line in command("show", "m.dlr").stdout.splitlines() if "g=b" in line]
    assert "2.197" in line and "1.63" in line
    assert "0.562" in command("evaluate", "m.dlr", "t.parquet").stdout


def test_a_fit_that_did_not_converge_is_written_and_warns_at_every_use(command, write, mixed):
    write("t.parquet", mixed)
    assert not json.loads(command(*TRAIN, "--max-passes", 1, "--json", status=3).stdout)[
        "converged"
    ]
    for use in (["show"], ["evaluate", "t.parquet"], ["predict", "t.parquet", "-o", "p.parquet"]):
        assert "did not converge" in command(use[0], "m.dlr", *use[1:]).stderr


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (["--target", "Y"], 'did you mean "y"'),
        (["-f", "gg"], 'did you mean "g"'),
        (["-f", "cat(gg)"], 'did you mean "g"'),
        (["--exclude", "gg"], 'did you mean "g"'),
        (["--weight", "gg"], 'did you mean "g"'),
        (["--offset", "gg"], 'did you mean "g"'),
        (["--weight", "g"], '"g"'),
        (["--positive", "maybe"], "maybe"),
        (["-f", "y"], '"y"'),
        (["-f", "num(g)"], '"g"'),
        (["-f", 'cat(g, ref="z")'], "z"),
        (["--l2", "-1"], "--l2"),
        (["--l2", "nan"], "--l2"),
        (["--tol", "0"], "--tol"),
        (["--bins", "1"], "--bins"),
        (["--solver", "magic"], "newton"),
        (["--threshold", "2"], "--threshold"),
        (["--batch-size", "5"], "sgd"),
        (["--workers", "0"], "--workers"),
        (["--memory-limit", "lots"], "--memory-limit"),
        (["--memory-limit", "1MB"], "--memory-limit"),
        (["absent.parquet"], "absent.parquet"),
    ],
)
def test_a_wrong_option_is_named_and_the_earlier_model_kept(command, arguments, named):
    Path("m.dlr").write_text("earlier")
    assert named in error_of(command(*TRAIN, *arguments, status=2))
    assert Path("m.dlr").read_text() == "earlier"


def test_debug_adds_the_traceback(command):
    assert "Traceback" in command(*TRAIN, "-f", "gg", "--debug", status=2).stderr


def test_a_cache_folder_that_cannot_be_made_is_a_failure_of_the_environment(command):
    result = command(*TRAIN, "--workers", 1, "--cache-dir", "t.parquet/cache", status=1)
    assert "cache" in error_of(result)


def test_the_cache_folder_is_empty_after_an_error(command, write):
    write("t.parquet", {"x": [1, math.inf], "y": [0, 1]})
    command(*TRAIN, "-f", "num(x)", "--workers", 1, "--cache-dir", "cache", status=2)
    assert not list(Path("cache").iterdir())
