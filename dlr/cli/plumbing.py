"""What all commands share: options made from the settings, and errors as exit statuses."""

from __future__ import annotations

import functools
import json
import sys
import traceback
import warnings
from collections.abc import Callable, Iterable
from dataclasses import fields
from typing import Any

import click

from dlr import settings
from dlr.cli.console import say
from dlr.errors import ConvergenceWarning, Error, first_line
from dlr.plain import for_json

NOT_CONVERGED = 3
_INTERRUPTED = 130
Command = Callable[..., Any]

data_argument = click.argument("data", nargs=-1, required=True)
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")


def with_settings(names: Iterable[str] | None = None) -> Callable[[Command], Command]:
    """Values reach the command as text, or as None; `settings.parse` checks them for all fronts."""
    chosen = [f for f in fields(settings.Settings) if names is None or f.name in names]

    def decorate(command: Command) -> Command:
        for field in reversed(chosen):
            kind, about, flag = (
                field.metadata["kind"],
                field.metadata["about"],
                settings.flag(field.name),
            )
            if kind is settings.FLAG:
                flags = [f"{flag}/--no-{flag[2:]}" if field.default else flag]
                option = click.option(*flags, field.name, is_flag=True, default=None, help=about)
            else:
                default = " ".join(field.default) if kind.repeats else field.default
                option = click.option(
                    *(["-f", flag] if field.name == "features" else [flag]),
                    field.name,
                    metavar=kind.metavar,
                    multiple=kind.repeats,
                    callback=lambda _context, _option, value: None if value == () else value,
                    help=about + (f"  [default: {default}]" if default else ""),
                )
            command = option(command)
        return command

    return decorate


def guarded(command: Command) -> Command:
    @click.option("--debug", is_flag=True, help="Show the traceback of an error.")
    @functools.wraps(command)
    def run(debug: bool, **arguments: Any) -> None:
        try:
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                sys.exit(command(**arguments) or 0)
        except BrokenPipeError:
            raise  # click ends quietly, as `| head` expects
        except (Exception, KeyboardInterrupt) as error:
            if debug or click.get_current_context().find_root().params.get("debug"):
                traceback.print_exc()
            message, status = _ending(error)
            say("error", [message])
            sys.exit(status)

    return run


def _ending(error: BaseException) -> tuple[str, int]:
    if isinstance(error, Error):
        return str(error), error.status
    if isinstance(error, KeyboardInterrupt):
        return "interrupted; nothing was written", _INTERRUPTED
    if isinstance(error, MemoryError):
        return "out of memory; set --memory-limit to what is really free", 1
    if isinstance(error, OSError):
        return first_line(error), 1
    return f"{type(error).__name__}: {first_line(error)} (a fault in dlr; --debug shows where)", 1


def print_json(value: Any) -> None:
    click.echo(json.dumps(for_json(value), default=str))
