"""Other libraries' routes from Parquet to a model. Each runs as a process of its own."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Peer:
    library: str  # the distribution's name; `fit_<library>.py` beside this file drives it
    settings: dict[str, Any] = field(default_factory=dict)  # for that module's `fit`
    given: str = "files"  # the form of the input: a key of `sources.SOURCES`

    @property
    def module(self) -> str:
        return f"{__name__}.fit_{self.library.replace('-', '_')}"
