"""The registry: current.dlr, each version with the record of its run, and what nights remember.

Every file appears whole, and current.dlr is written last and names its own version. So a run
that is killed at any moment leaves a registry that tells the truth.
"""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass, field
from typing import Any

from dlr.data.storage import Location
from dlr.errors import InputError, closest
from dlr.model import file
from dlr.model.fitted import Fitted

FORMAT = 1
Record = dict[str, Any]
_FOLDERS = {"promoted": "versions", "refused": "refused"}


@dataclass
class State:
    """Days are keyed by date, with the stamp that their files had."""

    accepted: dict[str, str] = field(default_factory=dict)
    refused: dict[str, str] = field(default_factory=dict)
    held: bool = False  # by a rollback
    totals: dict[str, list[float]] = field(default_factory=dict)  # of the latest accepted days


def version_of(model: Fitted | None) -> str | None:
    return model.facts.fingerprint.get("version") if model else None


@dataclass(frozen=True)
class Registry:
    root: Location

    def current(self) -> Fitted | None:
        location = self.root / "current.dlr"
        return file.load(location) if location.exists() else None

    def state(self) -> State:
        stored = self._read(self.root / "state.json") or {}
        return State(**{name: stored[name] for name in vars(State()) if name in stored})

    def save_state(self, state: State) -> None:
        self._write(self.root / "state.json", asdict(state))

    def records(self) -> list[Record]:
        """Of all the runs that are kept, oldest first."""
        found = (self._read(folder / "run.json") for folder in self._run_folders())
        return sorted(filter(None, found), key=lambda record: record["number"])

    def add(self, record: Record, model: Fitted | None) -> None:
        """The record comes second, so a folder without one is the leftover of a killed run."""
        folder = self._folder(record)
        if model is not None:
            file.save(model, folder / "model.dlr")
        self._write(folder / "run.json", record)

    def check(self, record: Record) -> None:
        """A damaged version must not be put in service."""
        file.load(self._folder(record) / "model.dlr")

    def serve(self, record: Record) -> None:
        (self.root / "current.dlr").write((self._folder(record) / "model.dlr").read())

    def promoted(self, version: str) -> Record:
        records = {r["version"]: r for r in self.records() if r["status"] == "promoted"}
        if version not in records:
            advice = closest(version, records) if records else "it has none yet"
            raise InputError(f'{self.root} has no version "{version}"; {advice}')
        return records[version]

    def prune(self, keep: int, current: str | None) -> None:
        """Keeps the newest `keep` versions, as many refusals, and the current version."""
        records = self.records()
        newest = ([r for r in records if r["status"] == status][-keep:] for status in _FOLDERS)
        kept = [
            *(r for some in newest for r in some),
            *(r for r in records if r["version"] == current),
        ]
        for folder in set(self._run_folders()) - set(map(self._folder, kept)):
            if all(_is_ours(info.base_name) for info in folder.children()):
                (folder / "run.json").remove()
                folder.remove()
        for info in self.root.children():
            if info.base_name.startswith((".current.dlr.", ".state.json.")):
                (self.root / info.base_name).remove()

    def _folder(self, record: Record) -> Location:
        return self.root / _FOLDERS[record["status"]] / record["version"]

    def _run_folders(self) -> list[Location]:
        parents = (self.root / name for name in _FOLDERS.values())
        return [p / info.base_name for p in parents for info in p.children() if not info.is_file]

    def _read(self, location: Location) -> Record | None:
        if not location.exists():
            return None
        try:
            stored = json.loads(location.read())
            newer = stored["format"] > FORMAT
        except (ValueError, LookupError, TypeError):
            raise InputError(f"{location} is damaged; restore it, or remove it") from None
        if newer:
            raise InputError(f"{location} was written by a later dlr; upgrade to use it")
        return stored

    def _write(self, location: Location, content: Record) -> None:
        location.write(json.dumps({"format": FORMAT} | content, indent=1, default=str).encode())


def _is_ours(name: str) -> bool:
    """A folder into which a user has put something is never removed."""
    return name in ("model.dlr", "run.json") or name.endswith(".partial")
