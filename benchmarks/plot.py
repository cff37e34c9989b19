"""One picture of a report: each family's ratio to the fastest peer, with every row shown."""

from pathlib import Path
from statistics import geometric_mean

import matplotlib as mpl
from matplotlib.figure import Figure

from benchmarks import targets
from gpuhal.cli.bench.measure import OURS
from gpuhal.cli.bench.run import Report

_AHEAD, _BEHIND, _INK = "#6aa5dc", "#eba36b", "#24292f"
# Text stays text and ids repeat, so that the file is small and changes only with the figures.
_STYLE = {"svg.fonttype": "none", "svg.hashsalt": OURS, "font.size": 10}


def draw(report: Report, path: Path) -> None:
    """Write the plot, in the format of the path's suffix."""
    ratios = targets.family_ratios(report)
    if not ratios:
        raise ValueError("the plot needs large rows that have a peer")
    means = {family: geometric_mean(each) for family, each in ratios.items()}
    families = sorted(means, key=means.__getitem__)
    places = range(len(families))
    dots = [(ratio, place) for place in places for ratio in ratios[families[place]]]
    least, most = min(0.5, min(dots)[0] / 1.2), max(2, max(dots)[0] * 1.2)

    with mpl.rc_context(_STYLE):
        figure = Figure((7.2, 1.3 + 0.23 * len(families)), layout="constrained")
        axes = figure.add_subplot(xscale="log", xlim=(least, most), axisbelow=True)
        colours = [_AHEAD if means[family] >= 1 else _BEHIND for family in families]
        axes.barh(places, [means[family] - 1 for family in families], 0.7, left=1, color=colours)
        axes.plot(*zip(*dots, strict=True), "o", color=_INK, markersize=2.5)
        axes.axvline(1, color=_INK, linewidth=1)

        powers = [power for power in range(-12, 13) if least <= 2**power <= most]
        powers = [power for power in powers if power % (1 + len(powers) // 10) == 0]
        labels = [f"{2**power}x" if power >= 0 else f"1/{2**-power}" for power in powers]
        axes.set_xticks([2**power for power in powers], labels)
        axes.set_yticks(places, families)
        axes.set_ylim(-0.6, len(families) - 0.4)
        figures = axes.secondary_yaxis("right")
        figures.set_yticks(places, [f"{means[family]:.2f}x" for family in families])
        for each in axes, figures:
            each.minorticks_off()
            each.tick_params(length=0)
            each.spines[:].set_visible(False)
        axes.grid(axis="x", color="#e3e6ea")

        peers = ", ".join(name for name in report["versions"] if name != OURS)
        size = report["sizes"]["large"].bit_length() - 1
        mean = targets.overall(ratios)
        figure.suptitle(f"gpuhal's speed is {mean:.2f}x the fastest peer's", fontweight="bold")
        axes.set_title(f"{report['device']['name']}, 2^{size} elements; {peers}", fontsize=9)
        axes.set_xlabel("A dot is one case, and a bar is its family's geometric mean.", fontsize=9)
        figure.savefig(path, metadata={"Date": None})
