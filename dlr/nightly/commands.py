"""retrain, history and rollback."""

from __future__ import annotations

import datetime
import time
from dataclasses import asdict, replace
from typing import Any

import dlr
from dlr import progress
from dlr.engine.runner import identity_of, running
from dlr.errors import InputError
from dlr.features.days import date_text, day_of
from dlr.model.fitted import Fitted
from dlr.nightly.cache import digest
from dlr.nightly.candidate import Recipe
from dlr.nightly.job import Job
from dlr.nightly.ledger import earlier_standard
from dlr.nightly.lock import locked
from dlr.nightly.night import Night, loss_of
from dlr.nightly.registry import Record, Registry, version_of
from dlr.nightly.window import open_days
from dlr.workflows.train import fingerprint


def retrain(job: Job, date: datetime.date | None, fresh: bool, force: bool) -> dict[str, Any]:
    began, window, registry = time.monotonic(), job.window, Registry(job.registry)
    today = datetime.datetime.now(datetime.UTC).date()
    last = day_of(date) if date else day_of(today) - 1 - window.label_delay_days
    skipped, split = set(map(day_of, window.skip_dates)), last - window.holdout_days + 1
    fitted = [day for day in range(split - window.days, split) if day not in skipped]
    held = [day for day in range(split, last + 1) if day not in skipped]
    with locked(job.registry) as confirm_lock, running(job.settings) as runner:
        current, state, records = registry.current(), registry.state(), registry.records()
        serving = next((r for r in records if r["version"] == version_of(current)), None)
        if not held:
            note = f"{date_text(last)} is in skip_dates, so there is nothing to judge a model on"
            return _answer({"date": date_text(last), "notes": [note]}, "unchanged", current)
        progress.current().phase("Reading footers")
        shaping = job.settings.of_model()
        keeps = serving and not fresh and _unchanged(serving["settings"], shaping)
        earlier = earlier_standard(state, fitted)
        wanted = [day for day in earlier if day not in skipped] + fitted + held
        days = open_days(runner, job, wanted, current.texts if current and keeps else ())
        stamps = sorted(entry for entry in days.stamps().items() if entry[0] not in earlier)
        window_now = replace(window, label_delay_days=0, skip_dates=())
        key = digest(fitted, held, stamps, shaping, window_now)
        verdict_key = digest(key, job.gate, version_of(current), state.held)
        if (repeat := _repeated(records, serving, key, verdict_key, fresh, force)) is not None:
            if force and state.held:
                registry.save_state(replace(state, held=False))
            return _answer(
                repeat, "refused" if repeat["status"] == "refused" else "unchanged", current
            )

        recipe = Recipe(**serving["recipe"]) if serving and keeps else None
        night = Night(runner, days, state, current, recipe, not fresh, fitted, held, earlier)
        night.reasons += _obstacles(state.held, serving, date_text(last))
        if force or not night.reasons:
            night.run(force)
        promoted = night.model is not None and (force or not night.reasons)
        number = records[-1]["number"] + 1 if records else 1
        record: Record = {
            "number": number,
            "version": f"{date_text(last)}-{number:04d}",
            "date": date_text(last),
            "status": "promoted" if promoted else "refused",
            "replaces": version_of(current),
            "forced": force,
            "fresh": not keeps,
            "reasons": night.reasons,
            "notes": night.notes + (night.model.facts.notes if night.model else []),
            "release": dlr.__version__,
            "time": datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds"),
            "seconds": round(time.monotonic() - began, 3),
            "key": key,
            "verdict_key": verdict_key,
            "data": fingerprint(days.source) | {"stamps": identity_of(days.source.files)},
            "settings": shaping,
        } | _results(night)
        confirm_lock()
        model = night.model and _signed(night.model, record)
        registry.add(record, model)
        registry.save_state(state)
        if promoted:
            registry.serve(record)
            current = model
            if state.held:  # only now, so that a kill can't lift the hold for nothing
                registry.save_state(replace(state, held=False))
        registry.prune(job.keep, version_of(current))
    return _answer(record, record["status"], current)


def _unchanged(old: dict[str, Any], new: dict[str, Any]) -> bool:
    return all(old.get(name) == value for name, value in new.items())


def _repeated(
    records: list[Record],
    serving: Record | None,
    key: str,
    verdict_key: str,
    fresh: bool,
    force: bool,
) -> Record | None:
    """An earlier run that already answers this one."""
    for record in reversed(records):
        if record["key"] != key or (fresh and not record["fresh"]):
            continue
        if record is serving:
            return record
        if force:
            continue
        if record["status"] == "refused" and record["verdict_key"] == verdict_key:
            return record
        if record["status"] == "promoted" and serving and record["date"] < serving["date"]:
            return record
    return None


def _obstacles(held: bool, serving: Record | None, date: str) -> list[str]:
    if held:
        return ["a rollback holds the current model; retrain with --force to move on"]
    if serving and date < serving["date"]:
        return [f"the current model is of a later date, {serving['date']}; --force goes back"]
    return []


def _results(night: Night) -> Record:
    facts = night.model.facts if night.model else None
    names = ("rows", "columns", "solver", "passes", "converged", "objective")
    return {
        "fitted_days": list(map(date_text, night.fitted)),
        "holdout_days": list(map(date_text, night.held)),
        "fit": {name: getattr(facts, name) for name in names} if facts else None,
        "metrics": night.metrics,
        "gate": {"limits": asdict(night.days.job.gate), "checks": night.checks},
        "recipe": asdict(night.recipe) if night.recipe else None,
    }


def _signed(model: Fitted, record: Record) -> Fitted:
    mark = {name: record["data"][name] for name in ("files", "bytes", "sha256")}
    return replace(
        model, facts=replace(model.facts, fingerprint=mark | {"version": record["version"]})
    )


def _answer(record: Record, status: str, current: Fitted | None) -> dict[str, Any]:
    """`version` is the one that the run made or found; a refused run has none."""
    version = None if status == "refused" else record.get("version", version_of(current))
    answer: Record = {
        "status": status,
        "version": version,
        "current": version_of(current),
        "reasons": [],
    }
    shown = ("date", "notes", "fit", "metrics", "fitted_days", "holdout_days", "seconds")
    answer |= {name: record[name] for name in shown if name in record}
    reasons = record.get("reasons", [])
    return answer | ({"reasons": reasons} if status == "refused" else {"overruled": reasons})


def history(job: Job) -> dict[str, Any]:
    registry = Registry(job.registry)
    current, state = version_of(registry.current()), registry.state()
    runs = []
    for record in registry.records():
        figures = record["metrics"].get("candidate", {})
        runs.append(
            {
                name: record[name]
                for name in ("version", "date", "status", "forced", "reasons", "seconds")
            }
            | {"current": record["version"] == current, "rows": (record["fit"] or {}).get("rows")}
            | {"holdout_loss": loss_of(figures), "auc": figures.get("auc")}
        )
    return {
        "current": current,
        "held": state.held,
        "refused_days": sorted(state.refused),
        "runs": runs,
    }


def rollback(job: Job, version: str | None) -> dict[str, Any]:
    registry = Registry(job.registry)
    with locked(job.registry) as confirm_lock:
        record = registry.promoted(version if version is not None else _previous(registry))
        registry.check(record)
        confirm_lock()
        registry.save_state(replace(registry.state(), held=True))
        registry.serve(record)
    return {"current": record["version"], "held": True}


def _previous(registry: Registry) -> str:
    """The one that the current version replaced, and not one that a rollback had put aside."""
    promoted = {r["version"]: r for r in registry.records() if r["status"] == "promoted"}
    versions, current = list(promoted), version_of(registry.current())
    if (replaced := promoted.get(current, {}).get("replaces")) in promoted:
        return str(replaced)
    earlier = versions[: versions.index(current)] if current in versions else versions
    if not earlier:
        raise InputError(f"{registry.root} has no version before the current one to roll back to")
    return str(earlier[-1])
