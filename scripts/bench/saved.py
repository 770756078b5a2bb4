"""Every run's figures as JSON, so that cells can be run again singly and put together."""

import json
import platform
from collections.abc import Sequence
from dataclasses import asdict
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

import psutil

from bench.results import Comparison, Run


def write_json(comparisons: Sequence[Comparison], path: Path) -> None:
    document = {
        "machine": {
            "platform": platform.platform(),
            "python": platform.python_version(),
            "cores": psutil.cpu_count(),
            "memory_bytes": psutil.virtual_memory().total,
        },
        "peer_versions": {each.peer.side: _version(each.peer.side) for each in comparisons},
        "comparisons": [{**asdict(each), "ratio": each.ratio} for each in comparisons],
    }
    draft = path.with_name(f"{path.name}.partial")  # an interruption must not lose earlier cells
    draft.write_text(json.dumps(document, indent=2) + "\n")
    draft.replace(path)


def read_json(paths: Sequence[Path]) -> list[Comparison]:
    """A cell in a later file replaces that cell, with all its peers, in the earlier ones."""
    cells: dict[str, list[Comparison]] = {}
    for path in paths:
        found: dict[str, list[Comparison]] = {}
        for each in json.loads(path.read_text())["comparisons"]:
            ours, theirs = ([Run(**run) for run in each[key]] for key in ("dlr_runs", "peer_runs"))
            comparison = Comparison(each["cell"], each["rows"], ours, theirs, each.get("skipped"))
            found.setdefault(comparison.cell, []).append(comparison)
        cells |= found
    return [comparison for cell in cells.values() for comparison in cell]


def _version(library: str) -> str | None:
    try:
        return version(library)
    except PackageNotFoundError:
        return None
