"""The job file."""

import pytest

from dlr.nightly.job import read_job

JOB = """data = "data"
target = "y"
[window]
column = "date"
days = 4
[registry]
path = "models"
"""


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("target", "tagret", '"target"'),
        ("days", "dyas", '"days"'),
        ("[window]", "[windows]", '"window"'),
        ("days = 4", "l2 = 4", "above the first [section]"),
        ("days = 4", "max_psi = 4", "under [gate]"),
        ("days = 4", "days = 0", "[window] days"),
        ("days = 4", "days = true", "[window] days"),
        ("days = 4", 'skip_dates = ["1/2/2024"]', "skip_dates"),
        ("days = 4", "skip_dates = [3]", "skip_dates"),
        ("days = 4", "days = ", "not valid TOML"),
        ('target = "y"', "", "target is missing"),
        ('target = "y"', 'target = "y"\nholdout = 0.2', "newest days"),
        ('"models"', '"data/models"', "inside the data"),
        ('target = "y"', 'target = "y"\ncache_dir = "data"', "inside the data"),
    ],
)
def test_a_wrong_job_is_status_2_and_writes_nothing(bare, command, old, new, words):
    bare.job.write_text(JOB.replace(old, new))
    assert words in command("retrain", bare.job, status=2).stderr
    assert list(bare.folder.iterdir()) == [bare.job]


def test_paths_are_relative_to_the_file_even_as_windows_saves_it(bare):
    bare.job.write_text(JOB, encoding="utf-8-sig", newline="\r\n")
    job = read_job(bare.job)
    assert (job.data[0].path, job.registry.path) == (f"{bare.folder}/data", f"{bare.folder}/models")


def test_a_wrong_date_is_status_2(bare, command):
    assert "--date" in command("retrain", bare.job, "--date", "2024-02-30", status=2).stderr
