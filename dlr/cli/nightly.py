"""The commands of a nightly job."""

from __future__ import annotations

from typing import Any

import click

import dlr
from dlr.cli.console import say, showing_progress
from dlr.cli.plumbing import NOT_CONVERGED, guarded, json_option, print_json

REFUSED = 4
job_argument = click.argument("job", metavar="JOB.toml")


@click.command()
@job_argument
@click.option("--date", metavar="YYYY-MM-DD", help="The newest day to use.  [default: yesterday]")
@click.option("--fresh", is_flag=True, help="Choose terms and edges anew, and start cold.")
@click.option("--force", is_flag=True, help="Promote despite the gate or a rollback.")
@json_option
@guarded
def retrain(job: str, as_json: bool, **options: Any) -> int:
    """Fit on the job's window, and promote the model if it passes the gate."""
    with showing_progress():
        result = dlr.retrain(job, **options)
    if as_json:
        print_json(result)
    else:
        from dlr.reporting.nights import night_summary

        click.echo(night_summary(result))
    say("note", result.get("notes", []))
    say("overruled", result.get("overruled", []))
    say("refused", result["reasons"])
    if result["status"] == "refused":
        return REFUSED
    return NOT_CONVERGED if result.get("fit") and not result["fit"]["converged"] else 0


@click.command()
@job_argument
@json_option
@guarded
def history(job: str, as_json: bool) -> None:
    """List the job's nights."""
    from dlr.reporting.nights import history_summary

    result = dlr.history(job)
    if as_json:
        print_json(result)
    else:
        click.echo(history_summary(result))


@click.command()
@job_argument
@click.argument("version", required=False)
@json_option
@guarded
def rollback(job: str, version: str | None, as_json: bool) -> None:
    """Put an earlier version back in service, and hold it until `retrain --force`."""
    result = dlr.rollback(job, version)
    if as_json:
        print_json(result)
    else:
        click.echo(f"The current model is {result['current']}, held until `dlr retrain --force`")
