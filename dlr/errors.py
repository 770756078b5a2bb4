"""The errors that dlr raises. Each knows the exit status of the command that it ends."""

from __future__ import annotations

import difflib
from collections.abc import Iterable


class Error(Exception):
    """Base of every error that dlr raises on purpose."""

    status = 1


class RunError(Error):
    """The environment failed: storage, the cluster, a full disk, a held lock."""


class InputError(Error, ValueError):
    """The data, a term or an option is wrong."""

    status = 2


class NoRoom(InputError):
    """The work does not fit in the memory limit."""


class ConvergenceWarning(UserWarning):
    """A model whose fit did not converge was made or used."""


def closest(name: str, known: Iterable[str]) -> str:
    """The end of a message about a misspelt name: the likely one, or else what there is."""
    names = list(known)
    folded = {other.lower(): other for other in names}
    for match in difflib.get_close_matches(name.lower(), folded, n=1):
        return f'did you mean "{folded[match]}"?'
    return f"there are: {listed(names, 12)}"


def listed(items: Iterable[object], most: int = 5) -> str:
    texts = [str(item) for item in items]
    more = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + more


def first_line(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0] or type(error).__name__


def size_text(size: float) -> str:
    return f"{size / 1e9:,.2f} GB" if size >= 1e9 else f"{size / 1e6:,.0f} MB"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def printable(text: str) -> str:
    """Names and levels come from the data, and must not steer the terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
