"""The schedules in cluster/nightly pass their validators, and none retries a refusal."""

import configparser
import importlib
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

FOLDER = Path(__file__).resolve().parents[2] / "cluster" / "nightly"
PROGRAM = "/opt/dlr/bin/dlr"


@pytest.mark.parametrize(("status", "mail"), [(0, ""), (4, "status 4: why\n")])
def test_cron_runs_once_and_mails_only_bad_news(tmp_path, status, mail):
    *when, user, line = (FOLDER / "crontab").read_text().splitlines()[-1].split(maxsplit=6)
    assert (when[2:], user) == (["*"] * 3, "dlr") and "%" not in line
    (tmp_path / "dlr").write_text(f"echo $1 >> calls; echo why >&2; exit {status}")
    line = line.replace(PROGRAM, "sh ./dlr")
    done = subprocess.run(["sh", "-c", line], cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout + done.stderr == mail
    assert (tmp_path / "calls").read_text() == "retrain\n"


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd is not installed")
def test_systemd_accepts_the_units(tmp_path):
    for unit in FOLDER.glob("dlr-retrain.*"):
        (tmp_path / unit.name).write_text(unit.read_text().replace(PROGRAM, sys.executable))
    line = ["systemd-analyze", "verify", *tmp_path.iterdir()]
    done = subprocess.run(line, capture_output=True, text=True)
    assert done.returncode == 0 and "dlr-retrain" not in done.stderr, done.stderr


def test_systemd_does_not_restart_after_a_refusal():
    unit = configparser.ConfigParser(interpolation=None)
    unit.read(FOLDER / "dlr-retrain.service")
    assert unit["Service"]["RestartPreventExitStatus"].split() == ["2", "3", "4"]
    assert unit["Service"]["Type"] != "oneshot"  # whose statuses older releases don't look at


def conforms(value, kind):
    """To the classes that are generated from Kubernetes' API."""
    if inner := re.fullmatch(r"[Ll]ist\[(.*)\]", kind):
        return isinstance(value, list) and all(conforms(each, inner[1]) for each in value)
    if not kind.startswith("V1"):
        return kind.lower().startswith(type(value).__name__)
    model = getattr(importlib.import_module("kubernetes_asyncio.client"), kind)
    kinds = {key: model.openapi_types[name] for name, key in model.attribute_map.items()}
    return all(key in kinds and conforms(each, kinds[key]) for key, each in value.items())


def test_the_cronjob_matches_the_api_and_fails_at_once_on_a_refusal():
    manifest = yaml.safe_load((FOLDER / "cronjob.yaml").read_text())
    assert conforms(manifest, "V1CronJob")
    assert not conforms({"spec": {"timezone": "Etc/UTC"}}, "V1CronJob")
    job = manifest["spec"]["jobTemplate"]["spec"]
    (rule,), pod = job["podFailurePolicy"]["rules"], job["template"]["spec"]
    assert (rule["action"], pod["restartPolicy"]) == ("FailJob", "Never")
    name = pod["containers"][0]["name"]
    assert rule["onExitCodes"] == {"containerName": name, "operator": "In", "values": [2, 3, 4]}
