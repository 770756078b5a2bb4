"""How a run says what it is doing. The library is silent; a front installs a listener."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar


class Listener:
    """Ignores everything. Subclasses draw bars or write log lines."""

    def phase(self, name: str) -> None:
        """A new part of the run has begun."""

    def advance(self, done: int, total: int) -> None:
        """The current scan or pass has covered `done` of `total` blocks."""

    def status(self, text: str) -> None:
        """The latest figures of the current phase."""

    def note(self, text: str) -> None:
        """Something that the user should read now, not at the end."""


_SILENT = Listener()
_current: ContextVar[Listener] = ContextVar("dlr_progress", default=_SILENT)


def current() -> Listener:
    return _current.get()


@contextmanager
def reporting_to(listener: Listener) -> Iterator[None]:
    token = _current.set(listener)
    try:
        yield
    finally:
        _current.reset(token)
