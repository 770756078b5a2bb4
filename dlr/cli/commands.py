"""The commands. Each imports what it needs, so that `dlr --help` is instant."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING, Any

import click

import dlr
from dlr import settings
from dlr.cli import nightly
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

        target = destination(out, [data, options["valid"]])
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
@click.option("--explain", metavar="N", help="Add the N terms that moved each row most.")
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


@cli.command()
@click.argument("model")
@data_argument
@click.option("-o", "--output", "out", metavar="FILE", required=True, help="The HTML to write.")
@with_settings(settings.SCORING)
@guarded
def report(model: str, data: tuple[str, ...], out: str, **options: Any) -> None:
    """Write a report of MODEL on DATA, as one HTML file."""
    from dlr.data.output import destination

    loaded, target = _load(model), destination(out, [model])
    with showing_progress():
        loaded.report(data, out, **options)
    click.echo(f"Wrote {target}")


@cli.command()
@click.argument("model")
@click.option("--to", metavar="sql|scorecard|csv", required=True, help="What to write.")
@click.option(
    "--dialect",
    metavar="D",
    help="duckdb (default), sqlite, postgres, bigquery, snowflake or spark.",
)
@click.option("--table", metavar="NAME", help="The table that the SQL reads.  [default: data]")
@click.option("--keep", metavar="COL", multiple=True, help="A column for the SQL to return too.")
@click.option("--points", is_flag=True, help="Make the SQL return scorecard points too.")
@click.option("--base-score", metavar="X", help="The score at the base odds.  [default: 600]")
@click.option("--base-odds", metavar="X", help="Odds against the positive class.  [default: 50]")
@click.option("--pdo", metavar="X", help="Points that double the odds.  [default: 20]")
@click.option("-o", "--output", "out", metavar="FILE", help="In place of standard output.")
@guarded
def export(model: str, out: str | None, **options: Any) -> None:
    """Write MODEL as a SQL query, a scorecard or a table."""
    from dlr.data.output import destination

    content = _load(model).export(**options).encode()
    if out:
        destination(out, [model]).write(content)
    else:
        click.echo(content, nl=False)


for _command in (nightly.retrain, nightly.history, nightly.rollback):
    cli.add_command(_command)
