"""The ratios as a bar chart."""

from collections.abc import Sequence
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import LogLocator, NullFormatter

from bench.report import ratio_text
from bench.results import Comparison

FASTER, SLOWER, YARDSTICK = "#2171b5", "#d95f0e", "#999999"
LEGEND = {FASTER: "dlr is faster", SLOWER: "dlr is slower", YARDSTICK: "against a smaller job"}
LABEL_ROOM = 1.8  # a factor on the axis, for the text at the end of the longest bar


def write_plot(comparisons: Sequence[Comparison], path: Path) -> None:
    bars = [(each, ratio) for each in comparisons if (ratio := each.ratio or each.least_ratio)]
    ratios = [ratio for _, ratio in bars]
    figure = Figure(figsize=(8, 1.4 + 0.25 * len(bars)), layout="constrained")
    axes = figure.subplots()
    drawn = axes.barh(
        [f"{each.cell} ({each.peer.side})" for each, _ in bars],
        [ratio - 1 for ratio in ratios],
        left=1,  # a log scale has no zero, so bars grow from a tie
        color=[_colour(each, ratio) for each, ratio in bars],
    )
    axes.bar_label(drawn, [ratio_text(each) for each, _ in bars], padding=3, fontsize=9)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set(xscale="log", xlabel="The peer's time over dlr's", ylim=(len(bars) - 0.4, -0.6))
    axes.set_xlim(min([1, *ratios]) / LABEL_ROOM, max([1, *ratios]) * LABEL_ROOM)
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.xaxis.set_major_formatter("{x:g}×")
    axes.xaxis.set_minor_formatter(NullFormatter())
    axes.spines[["top", "right"]].set_visible(False)
    patches = [Patch(color=colour, label=label) for colour, label in LEGEND.items()]
    figure.legend(handles=patches, loc="outside upper center", ncols=len(patches), frameon=False)
    figure.savefig(path, dpi=120)


def _colour(comparison: Comparison, ratio: float) -> str:
    # Reading the files, or dlr's own simpler fit, is a yardstick and not a rival.
    if comparison.peer.side.startswith(("pyarrow", "dlr")):
        return YARDSTICK
    return FASTER if ratio >= 1 else SLOWER
