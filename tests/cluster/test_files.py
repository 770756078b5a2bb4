"""The deployment files pass their own validators, and expose nothing."""

import ast
import importlib.util
import subprocess
import sysconfig
from pathlib import Path

import jsonschema
import pytest
import yaml

CLUSTER = Path(__file__).resolve().parents[2] / "cluster"


def installed(package):
    return Path(importlib.util.find_spec(package).origin).parent


def load(path):
    return yaml.load(path.read_text(), getattr(yaml, "CSafeLoader", yaml.SafeLoader))


def closed(schema):
    """Kubernetes refuses unknown fields, where JSON Schema would let a misspelt one pass."""
    if not isinstance(schema, dict):
        return schema
    inner = {key: closed(value) for key, value in schema.items()}
    if inner.get("type") == "object" and "properties" in inner:
        inner.setdefault("additionalProperties", False)
    if inner.get("x-kubernetes-int-or-string") is True:
        inner["type"] = ["integer", "string"]
    return inner


@pytest.mark.parametrize(
    "line",
    [
        ["hadolint", "Dockerfile"],
        ["shellcheck", "make-tls"],
        ["check-jsonschema", "--builtin-schema", "vendor.compose-spec", "compose.yaml"],
    ],
    ids=lambda line: line[-1],
)
def test_a_file_passes_its_validator(line):
    program = Path(sysconfig.get_path("scripts")) / line[0]
    result = subprocess.run([program, *line[1:]], cwd=CLUSTER, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


def test_the_manifests_match_the_operators_schema():
    chart = installed("dask_kubernetes") / "operator/deployment/helm/dask-kubernetes-operator"
    (version,) = load(chart / "crds/daskcluster.yaml")["spec"]["versions"]
    schema = closed(version["schema"]["openAPIV3Schema"]["properties"]["spec"])
    cluster = load(CLUSTER / "kubernetes/cluster.yaml")
    assert cluster["apiVersion"] == f"kubernetes.dask.org/{version['name']}"
    jsonschema.Draft4Validator(schema).validate(cluster["spec"])
    pod = schema["properties"]["worker"]["properties"]["spec"]
    jsonschema.Draft4Validator(pod).validate(load(CLUSTER / "kubernetes/train.yaml")["spec"])
    assert not jsonschema.Draft4Validator(pod).is_valid({"containers": [{"name": "a", "arg": []}]})


def test_no_port_is_published():
    services = load(CLUSTER / "compose.yaml")["services"].values()
    assert not any("ports" in service or "network_mode" in service for service in services)
    scheduler = load(CLUSTER / "kubernetes/cluster.yaml")["spec"]["scheduler"]
    assert scheduler["service"]["type"] == "ClusterIP"


def test_the_image_is_built_from_files_that_exist():
    lines = (CLUSTER / "Dockerfile").read_text().splitlines()
    copied = {name for line in lines if line.startswith("COPY") for name in line.split()[1:-1]}
    sent = (CLUSTER / "Dockerfile.dockerignore").read_text().splitlines()
    assert all((CLUSTER.parent / name).exists() and f"!{name}" in sent for name in copied)


def test_the_ec2_recipe_gives_known_options_and_private_addresses():
    """From the source alone, since making the cluster would call Amazon."""

    def nodes(path, kind):
        return [node for node in ast.walk(ast.parse(path.read_text())) if isinstance(node, kind)]

    known = {
        argument.arg
        for name in ("aws/ec2.py", "generic/vmcluster.py")
        for each in nodes(installed("dask_cloudprovider") / name, ast.ClassDef)
        if each.name in ("EC2Cluster", "VMCluster")
        for method in each.body
        if getattr(method, "name", "") == "__init__"
        for argument in method.args.args
    }
    calls = nodes(CLUSTER / "on_ec2.py", ast.Call)
    (call,) = [call for call in calls if ast.unparse(call.func) == "EC2Cluster"]
    given = {keyword.arg: ast.unparse(keyword.value) for keyword in call.keywords}
    assert given.keys() <= known
    assert given["use_private_ip"] == "True"


def test_keys_are_private_and_never_replaced(tls):
    assert not any(path.stat().st_mode & 0o077 for path in [tls, *tls.iterdir()])
    before = (tls / "node.key").read_bytes()
    assert subprocess.run([CLUSTER / "make-tls", tls], capture_output=True).returncode == 2
    assert (tls / "node.key").read_bytes() == before
