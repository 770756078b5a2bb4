"""Standard error: progress bars on a terminal, plain lines in a log, notes and errors."""

from __future__ import annotations

import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import click

from dlr import progress
from dlr.errors import printable

_LOG_SECONDS = 10  # between two lines about one phase


def say(kind: str, lines: Iterable[str]) -> None:
    for line in lines:
        click.echo(f"{click.style(kind + ':', bold=True)} {printable(line)}", err=True)


class Lines(progress.Listener):
    def __init__(self) -> None:
        self.began = self.written = time.monotonic()
        self.name = self.figures = ""

    def phase(self, name: str) -> None:
        self.name, self.figures = name, ""
        self._write(name)

    def advance(self, done: int, total: int) -> None:
        if time.monotonic() - self.written > _LOG_SECONDS:
            self._write(f"{self.name}: {self.figures or f'{done:,} of {total:,} blocks'}")

    def status(self, text: str) -> None:
        self.figures = text

    def note(self, text: str) -> None:
        say("note", [text])

    def _write(self, text: str) -> None:
        self.written = time.monotonic()
        click.echo(f"[{self.written - self.began:6.1f} s] {text}", err=True)


class Bars(progress.Listener):
    def __init__(self) -> None:
        from rich import console
        from rich import progress as bars

        self.bars = bars.Progress(
            bars.TextColumn("{task.description:<16}"),
            bars.BarColumn(),
            bars.TimeElapsedColumn(),
            bars.TextColumn("{task.fields[figures]}", markup=False),
            console=console.Console(stderr=True),
            transient=True,
            redirect_stdout=False,
        )

    def phase(self, name: str) -> None:
        if self.bars.task_ids:
            self.bars.update(self.bars.task_ids[-1], completed=1, total=1)
        self.bars.add_task(name, total=None, figures="")

    def advance(self, done: int, total: int) -> None:
        if self.bars.task_ids:  # just short of the end, or the bar's clock would stop for good
            self.bars.update(self.bars.task_ids[-1], completed=done * 0.999, total=total)

    def status(self, text: str) -> None:
        if self.bars.task_ids:
            self.bars.update(self.bars.task_ids[-1], figures=text)

    def note(self, text: str) -> None:
        self.bars.console.print(f"note: {text}", markup=False, highlight=False)


@contextmanager
def showing_progress() -> Iterator[None]:
    if sys.stderr.isatty():
        listener = Bars()
        with listener.bars, progress.reporting_to(listener):
            yield
    else:
        with progress.reporting_to(Lines()):
            yield
