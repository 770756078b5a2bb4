"""The job file."""

from __future__ import annotations

import datetime
import os
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import Path, PurePosixPath
from typing import Any

from dlr import settings
from dlr.data.storage import Location, locate
from dlr.errors import InputError, closest
from dlr.settings import COLUMN, POSITIVE, STRENGTH, Kind, Settings, checked, number, option, whole
from dlr.workflows.train import check

MAX_DAYS = 36_500
# The window holds out its own rows, and the registry is each night's start and its record.
_NOT_IN_JOBS = ("holdout", "holdout_by", "valid", "valid_where", "checkpoint", "warm_start")


def as_date(value: Any) -> datetime.date:
    if type(value) is datetime.date:
        return value
    return datetime.datetime.strptime(
        value.strip() if isinstance(value, str) else value, "%Y-%m-%d"
    ).date()


def _dates(values: Any) -> tuple[datetime.date, ...]:
    return tuple(map(as_date, values if isinstance(values, list) else [values]))


DATE = Kind("YYYY-MM-DD", "a date such as 2024-03-31", as_date)


@dataclass(frozen=True)
class Window:
    column: str = option(None, COLUMN, "A partition key, or a date or timestamp column.")
    days: int = option(30, whole(1, MAX_DAYS), "Days to fit on, ending before the holdout.")
    holdout_days: int = option(1, whole(1, MAX_DAYS), "The newest days.")
    label_delay_days: int = option(0, whole(0, MAX_DAYS), "The date is yesterday less this.")
    half_life_days: float | None = option(None, POSITIVE, "Older rows weigh less.")
    skip_dates: tuple[datetime.date, ...] = option((), Kind("", "a list of dates", _dates), "")


@dataclass(frozen=True)
class Gate:
    max_loss_increase: float = option(0.01, number("a number", lambda _: True), "")
    max_psi: float = option(0.25, STRENGTH, "")
    max_rate_ratio: float = option(1.5, number("a number of at least 1", lambda x: x >= 1), "")
    min_day_share: float = option(0.5, STRENGTH, "")


@dataclass(frozen=True)
class Keeping:
    path: str = option(None, settings.text("PATH"), "")
    keep: int = option(30, whole(1), "")


@dataclass(frozen=True)
class Job:
    data: tuple[Location, ...]
    settings: Settings
    window: Window
    gate: Gate
    registry: Location
    keep: int


_SECTIONS: dict[str, type] = {"window": Window, "gate": Gate, "registry": Keeping}


def read_job(path: str | os.PathLike[str]) -> Job:
    location = locate(path)
    if not location.info().is_file:
        raise InputError(f"{location}: no such job file")
    try:
        return _job(tomllib.loads(location.read().decode("utf-8-sig")), location.parent)
    except UnicodeDecodeError:
        raise InputError(f"{location} is not UTF-8 text; save it as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{location} is not valid TOML: {error}") from None
    except InputError as error:
        raise InputError(f"{location}: {error}") from error


def _job(values: dict[str, Any], folder: Location) -> Job:
    def beside(address: str) -> Location:
        whole_address = "://" in address or Path(address).expanduser().is_absolute()
        return locate(
            address
            if whole_address
            else folder / address
            if folder.root
            else Path(folder.path, address)
        )

    _refuse_unknown(values, "")
    window, gate, keeping = (_section(values.pop(name, {}), name) for name in _SECTIONS)
    required = {"data": values.get("data"), "target": values.get("target")}
    for name, value in (
        required | {"[window] column": window.column, "[registry] path": keeping.path}
    ).items():
        if not value:
            raise InputError(f"{name} is missing")
    data = checked("data", settings.texts("DATA"), values.pop("data"))
    if isinstance(values.get("cache_dir"), str):
        values["cache_dir"] = beside(values["cache_dir"]).path
    chosen = settings.parse(values, spelling=str)
    check(chosen, holds_out=True)
    job = Job(tuple(map(beside, data)), chosen, window, gate, beside(keeping.path), keeping.keep)
    _refuse_inside(job.data, "[registry] path", job.registry)
    if chosen.cache_dir:
        _refuse_inside(job.data, "cache_dir", locate(chosen.cache_dir))
    return job


def _refuse_inside(data: tuple[Location, ...], key: str, folder: Location) -> None:
    """The next night would take what this one wrote for data. Hidden folders are not read."""
    for each in data:
        if each.root == folder.root and PurePosixPath(folder.path).is_relative_to(each.path):
            below = PurePosixPath(folder.path).relative_to(each.path).parts
            if not any(name.startswith(("_", ".")) for name in below):
                raise InputError(f"{key} is inside the data, {each}; choose a folder outside it")


def _keys(section: str) -> list[str]:
    if section:
        return [f.name for f in fields(_SECTIONS[section])]
    return ["data", *(f.name for f in fields(Settings) if f.name not in _NOT_IN_JOBS), *_SECTIONS]


def _refuse_unknown(values: Mapping[str, Any], section: str) -> None:
    for key in (key for key in values if key not in _keys(section)):
        home = next((name for name in ("", *_SECTIONS) if key in _keys(name)), None)
        advice = closest(key, _keys(section))
        if home is not None:
            advice = f"it belongs {f'under [{home}]' if home else 'above the first [section]'}"
        elif key in _NOT_IN_JOBS:
            advice = "a job holds out its newest days, and starts from its current model"
        raise InputError(
            f'there is no key "{key}"{f" in [{section}]" if section else ""}; {advice}'
        )


def _section(values: Any, name: str) -> Any:
    if not isinstance(values, dict):
        raise InputError(f"{name} must be a section, written [{name}]")
    _refuse_unknown(values, name)
    kinds = {f.name: f.metadata["kind"] for f in fields(_SECTIONS[name])}
    return _SECTIONS[name](**{k: checked(f"[{name}] {k}", kinds[k], v) for k, v in values.items()})
