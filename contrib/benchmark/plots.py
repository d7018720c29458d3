"""Draws one figure for each kind of test, with a panel for each placement."""

from collections import defaultdict
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from .comparison import Comparison, compare
from .results import TERN, Results
from .rows import KIB, QUEUE_DEPTH, Kind, Link, format_size

# Label, colour (told apart with colour blindness too) and marker.
STYLES = {
    TERN: ("Tern", "#d55e00", "o"),
    "ob1-4": ("ob1 4.1", "#0072b2", "s"),
    "ob1-5": ("ob1 5.0", "#56b4e9", "D"),
    "ucx": ("UCX", "#009e73", "^"),
    "mpich": ("MPICH", "#999999", "v"),
    "intel": ("Intel MPI", "#cc79a7", "P"),
}
# Title, axis label, and the factor from the samples' unit to the axis's.
AXES = {
    Kind.LATENCY: ("Latency", "microseconds, one way", 1),
    Kind.BANDWIDTH: ("Bandwidth", "GB/s", 1e-3),
    Kind.BIDIRECTIONAL: ("Bidirectional bandwidth", "GB/s", 1e-3),
    Kind.RATE: ("Message rate", "million messages a second", 1),
    Kind.MATCHING: (f"Matching {QUEUE_DEPTH:,} messages out of order", "ns a match", 1),
}
MATCHING_LABELS = {"posted_any_source": "posted with\nMPI_ANY_SOURCE"}
LARGEST_RATE_SIZE = 4 * KIB  # beyond it, the rate is only the bandwidth again

Axes = Any  # matplotlib carries no type information in every supported release


def style(contender: str) -> tuple[str, str, str]:
    return STYLES.get(contender, (contender, "black", "x"))


def draw_curves(axes: Axes, panel: list[Comparison], contenders: list[str]) -> None:
    """Medians, in a band from one quartile to the other."""
    factor = AXES[panel[0].row.test.kind][2]
    for name in contenders:
        points = {each.row.size: each.summaries[name] for each in panel if name in each.summaries}
        label, colour, marker = style(name)
        emphasis = {"linewidth": 2.5, "zorder": 3} if name == TERN else {"linewidth": 1.3}
        values = [own.typical * factor for own in points.values()]
        axes.plot(
            list(points), values, label=label, color=colour, marker=marker, markersize=4, **emphasis
        )
        band = ([own.quartiles[side] * factor for own in points.values()] for side in (0, 1))
        axes.fill_between(list(points), *band, color=colour, alpha=0.15, linewidth=0)
    sizes = [each.row.size for each in panel]
    axes.set_xscale("log", base=2)
    ticks = sizes[:: 1 + len(sizes) // 7]
    axes.set_xticks(ticks, [format_size(size) for size in ticks])
    axes.set_xlabel("message size")


def draw_bars(axes: Axes, panel: list[Comparison], contenders: list[str]) -> None:
    width = 0.85 / len(contenders)
    for index, name in enumerate(contenders):
        offset = (index - (len(contenders) - 1) / 2) * width
        heights = {
            place + offset: each.summaries[name].typical
            for place, each in enumerate(panel)
            if name in each.summaries
        }
        label, colour, _ = style(name)
        bars = axes.bar(list(heights), list(heights.values()), width, label=label, color=colour)
        labels = [f"{height:,.0f}" for height in heights.values()]
        axes.bar_label(bars, labels, fontsize=8, rotation=90, padding=2)
    names = [each.row.test.name for each in panel]
    axes.set_xticks(range(len(panel)), [MATCHING_LABELS.get(name, name) for name in names])
    axes.margins(y=0.18)


def draw_figure(comparisons: list[Comparison], contenders: list[str]) -> Figure:
    test = comparisons[0].row.test
    panels = defaultdict(list)
    for each in comparisons:
        panels[f"{each.row.link.value}, {each.placement.value}"].append(each)

    figure = Figure(figsize=(2 + 4.2 * len(panels), 4.2), layout="constrained")
    all_axes = figure.subplots(1, len(panels), sharey=True, squeeze=False)[0]
    for axes, (title, panel) in zip(all_axes, panels.items(), strict=True):
        (draw_bars if test.kind is Kind.MATCHING else draw_curves)(axes, panel, contenders)
        axes.set_title(title, fontsize=10)
        axes.grid(axis="y", alpha=0.3)
        axes.set_axisbelow(True)
        axes.spines[["top", "right"]].set_visible(False)

    first = all_axes[0]
    if test.kind.is_time:
        first.set_yscale("log")
        first.yaxis.set_major_locator(LogLocator(numticks=12))
        first.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,g}"))
        first.yaxis.set_minor_formatter(NullFormatter())
    else:
        first.set_ylim(bottom=0)
    title, unit, _ = AXES[test.kind]
    first.set_ylabel(f"{unit} ({'lower' if test.kind.is_time else 'higher'} is better)")
    all_axes[-1].legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    figure.suptitle(title if test.own_test else f"{title} ({test.name})", fontweight="bold")
    return figure


def draw_plots(results: Results, folder: Path) -> list[Path]:
    """Returns the files written."""
    figures = defaultdict(list)
    for each in compare(results):
        row = each.row
        name = "matching" if row.test.kind is Kind.MATCHING else row.test.name
        if row.test.kind is not Kind.RATE or row.size <= LARGEST_RATE_SIZE:
            figures[name if row.link is Link.NODE else f"network_{name}"].append(each)

    folder.mkdir(parents=True, exist_ok=True)
    paths = []
    for name, comparisons in figures.items():
        present = [c for c in results.contenders if any(c in e.summaries for e in comparisons)]
        figure = draw_figure(comparisons, present)
        for suffix in ("svg", "png"):
            paths.append(folder / f"{name}.{suffix}")
            figure.savefig(paths[-1], dpi=120)
    return paths
