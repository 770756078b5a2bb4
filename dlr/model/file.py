"""The model file: the coefficient table in Parquet, with the rest as JSON metadata."""

from __future__ import annotations

import json
from dataclasses import asdict
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import dlr
from dlr.data.storage import Location
from dlr.errors import InputError, first_line
from dlr.features import language
from dlr.features.columns import Columns
from dlr.features.numbers import SLOPE
from dlr.features.target import Target
from dlr.features.values import whole
from dlr.glm.families import FAMILIES
from dlr.model.fitted import Facts, Fitted, TermFacts

FORMAT = 1  # raise it, with a migration in `_from_table`, when stored meanings change
_KEY = b"dlr"


def description(model: Fitted) -> dict[str, Any]:
    columns = model.columns
    terms = [
        {"term": language.to_json(term), "columns": len(vocabulary)}
        | ({"means": columns.centres[number].tolist()} if number in columns.centres else {})
        for number, (term, vocabulary, _) in enumerate(columns)
    ]
    return {
        "format": FORMAT,
        "release": dlr.__version__,
        "family": model.family.name,
        "link": model.family.link_name,
        "target": asdict(model.target),
        "target_kind": model.target_kind,
        "threshold": model.threshold,
        "favour": model.favour,
        "terms": terms,
        "settings": model.settings,
        "fit": asdict(model.facts),
    }


def save(model: Fitted, location: Location) -> None:
    table, sink = model.table(), pa.BufferOutputStream()
    options = {"use_dictionary": ["term"], "write_statistics": False, "write_page_checksum": True}
    with pq.ParquetWriter(sink, table.schema, store_schema=False, **options) as writer:
        writer.write_table(table)
        writer.add_key_value_metadata({_KEY: json.dumps(description(model))})
    location.write(sink.getvalue())


def load(location: Location) -> Fitted:
    if not location.info().is_file:
        raise InputError(f"{location}: no such model file")
    content = location.read()
    try:
        reader = pq.ParquetFile(pa.BufferReader(content), page_checksum_verification=True)
        if _KEY not in (reader.metadata.metadata or {}):
            raise InputError(f"{location} is a Parquet file, but not a dlr model")
        stored = json.loads(reader.metadata.metadata[_KEY])
        if stored["format"] > FORMAT:
            made = f"dlr {stored['release']} (format {stored['format']})"
            raise InputError(f"{location} was written by {made}; upgrade dlr to read it")
        return _from_table(reader.read(["level", "coef", "se", "count"], use_threads=False), stored)
    except InputError:
        raise
    except (OSError, pa.ArrowException, LookupError, TypeError, ValueError) as error:
        raise InputError(
            f"{location} is not a dlr model, or is damaged: {first_line(error)}"
        ) from error


def _from_table(table: pa.Table, stored: dict[str, Any]) -> Fitted:
    target = Target(**stored["target"] | {"classes": tuple(stored["target"]["classes"])})
    family = FAMILIES[stored["family"]](stored["link"], len(target.classes))
    terms = tuple(language.from_json(entry["term"]) for entry in stored["terms"])
    starts = np.cumsum([1, *(entry["columns"] for entry in stored["terms"])])
    vocabularies = tuple(
        term.stored(whole(table["level"][low:high]).fill_null(SLOPE))
        for term, low, high in zip(terms, starts, starts[1:], strict=False)
    )
    means = {
        i: np.array(entry["means"]) for i, entry in enumerate(stored["terms"]) if "means" in entry
    }
    coef, se, counts = (
        table[name].to_numpy().astype(float).reshape(family.margins, starts[-1])
        for name in ("coef", "se", "count")
    )
    fit = stored["fit"]
    facts = Facts(**fit | {"terms": [TermFacts(**term) for term in fit["terms"]]})
    return Fitted(
        Columns(terms, vocabularies, means),
        target,
        family,
        coef,
        se if facts.standard_errors else None,
        counts[0],
        stored["settings"],
        facts,
        stored["target_kind"],
        stored["threshold"],
        tuple(stored["favour"]),
    )
