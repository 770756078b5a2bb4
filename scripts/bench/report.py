"""The comparisons as a Markdown table, padded so that it reads in a terminal too."""

from collections.abc import Sequence

from bench.results import Comparison, Run

HEADINGS = (
    *("cell", "rows", "dlr time", "peer", "peer time", "ratio"),
    *("dlr memory", "peer memory", "dlr objective", "peer objective"),
)
WORDS = {"cell", "peer"}  # the other columns hold numbers
ABSENT = "-"


def markdown(comparisons: Sequence[Comparison]) -> str:
    rows = [HEADINGS, *(_row(each) for each in comparisons if not each.skipped)]
    columns = [_padded(column) for column in zip(*rows, strict=True)]
    lines = [f"| {' | '.join(row)} |" for row in zip(*columns, strict=True)]
    notes = dict.fromkeys(f"- {each.cell}: {note}" for each in comparisons for note in _notes(each))
    return "\n".join([*lines, "", *notes]).rstrip() + "\n"


def ratio_text(comparison: Comparison) -> str:
    if comparison.least_ratio is not None:
        return f"> {comparison.least_ratio:.2f}×"
    return ABSENT if comparison.ratio is None else f"{comparison.ratio:.2f}×"


def _padded(column: Sequence[str]) -> list[str]:
    """With the rule that goes under the heading."""
    width, words = max(map(len, column)), column[0] in WORDS
    heading, *cells = (text.ljust(width) if words else text.rjust(width) for text in column)
    return [heading, "-" * (width - 1) + ("-" if words else ":"), *cells]


def _notes(comparison: Comparison) -> list[str]:
    if comparison.skipped:
        return [f"skipped, as {comparison.skipped}"]
    return [f"{run.side} {run.problem}" for run in (comparison.dlr, comparison.peer) if run.problem]


def _row(comparison: Comparison) -> tuple[str, ...]:
    dlr, peer = comparison.dlr, comparison.peer
    return (
        *(comparison.cell, f"{comparison.rows:,}", _time(dlr), peer.side, _time(peer)),
        *(ratio_text(comparison), _memory(dlr), _memory(peer), _quality(dlr), _quality(peer)),
    )


def _time(run: Run) -> str:
    return f"{run.seconds:.2f} s" if run.finished else ABSENT


def _memory(run: Run) -> str:
    return f"{run.peak_bytes / 1e9:.2f} GB" if run.finished else ABSENT


def _quality(run: Run) -> str:
    objective = [] if run.objective is None else [f"{run.objective:.6f}"]
    test = [] if run.test_loss is None else [f"test loss {run.test_loss:.4f}"]
    return ", ".join(objective + test) or ABSENT
