"""The commands. Each imports what it needs, so that `dlr --help` is instant."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING, Any

import click

import dlr
from dlr import settings
from dlr.cli.console import say, showing_progress
from dlr.cli.plumbing import (
    NOT_CONVERGED,
    data_argument,
    guarded,
    json_option,
    print_json,
    with_settings,
)

if TYPE_CHECKING:
    from dlr.api import Model


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(dlr.__version__, prog_name="dlr")
@click.option("--debug", is_flag=True, hidden=True)
def cli(debug: bool) -> None:
    """Logistic regression and GLMs on data larger than memory.

    DATA is a Parquet or CSV file, a folder, a glob, or an s3://, gs:// or abfs:// URL of one.
    """


def _load(path: str) -> Model:
    model: Model = dlr.load(path)
    say("warning", filter(None, [model.fitted.warning]))
    return model


@cli.command()
@data_argument
@click.option("-o", "--output", "out", metavar="MODEL", required=True, help="The file to write.")
@with_settings()
@json_option
@guarded
def train(data: tuple[str, ...], out: str, as_json: bool, **options: Any) -> int:
    """Fit a model to DATA."""
    began = time.monotonic()
    settings.parse(options)
    with showing_progress():
        from dlr.data.output import destination
        from dlr.reporting import text

        target = destination(out, [data])
        model = dlr.train(data, **options)
        model.save(out)
    seconds = time.monotonic() - began
    if as_json:
        print_json(model.info | {"seconds": round(seconds, 3)})
    else:
        click.echo(f"{text.training_summary(model.fitted)}\n\nWrote {target} in {seconds:.1f} s")
    say("note", model.notes)
    return 0 if model.converged else NOT_CONVERGED


@cli.command()
@click.argument("model")
@data_argument
@click.option(
    "-o",
    "--output",
    "out",
    metavar="OUT",
    required=True,
    help="A .parquet or .csv file, or a folder.",
)
@click.option(
    "--keep", metavar="COL", multiple=True, help="Copy a column to the output; repeatable."
)
@with_settings(settings.SCORING)
@json_option
@guarded
def predict(model: str, data: tuple[str, ...], out: str, as_json: bool, **options: Any) -> None:
    """Write a prediction for each row of DATA."""
    from dlr.data import output

    loaded = _load(model)
    target = output.destination(out, [model], folder=not output.is_one_file(out))
    with showing_progress():
        result = loaded.predict_to(data, out, **options)
    if as_json:
        print_json(result)
    else:
        click.echo(f"Wrote {result['rows']:,} predictions to {target}")
    say("note", result["notes"])


@cli.command()
@click.argument("model")
@data_argument
@click.option("--by", metavar="COL", help="Also give the metrics for each value of a column.")
@with_settings(settings.SCORING)
@json_option
@guarded
def evaluate(model: str, data: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Judge MODEL on DATA."""
    from dlr.reporting import text

    loaded = _load(model)
    with showing_progress():
        result = loaded.evaluate(data, **options)
    if as_json:
        print_json(result)
    else:
        click.echo(text.metrics_summary(result))
    say("note", result["notes"])


@cli.command()
@click.argument("model")
@click.option("--all", "every", is_flag=True, help="List every coefficient, however many.")
@json_option
@guarded
def show(model: str, every: bool, as_json: bool) -> None:
    """Print MODEL's coefficients and fit."""
    loaded = _load(model)
    if as_json:
        table = loaded.coefficients(level=0.95).to_pylist()
        print_json(loaded.info | {"settings": loaded.fitted.settings, "coefficients": table})
    else:
        click.echo(loaded.summary(None) if every else loaded.summary())
        say("note", loaded.notes)
