"""Draws one figure for each kind of test, with a panel for each placement. Workloads get none."""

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
# Beyond these sizes a curve only repeats the bandwidth, and hides the small messages.
LARGEST_SIZES = {Kind.RATE: 4 * KIB, Kind.LATENCY: 64 * KIB}

Axes = Any  # matplotlib carries no type information in every supported release


def style(contender: str) -> tuple[str, str, str]:
    return STYLES.get(contender, (contender, "black", "x"))


def draw_curves(axes: Axes, panel: list[Comparison], contenders: list[str]) -> None:
    """Each contender's figures, in a band that shows their spread."""
    factor = AXES[panel[0].row.test.kind][2]
    for name in contenders:
        points = {each.row.size: each.summaries[name] for each in panel if name in each.summaries}
        label, colour, marker = style(name)
        emphasis = {"linewidth": 2.5, "zorder": 3} if name == TERN else {"linewidth": 1.3}
        values = [own.typical * factor for own in points.values()]
        axes.plot(
            list(points), values, label=label, color=colour, marker=marker, markersize=4, **emphasis
        )
        band = ([own.spread[side] * factor for own in points.values()] for side in (0, 1))
        axes.fill_between(list(points), *band, color=colour, alpha=0.15, linewidth=0)
    sizes = [each.row.size for each in panel]
    axes.set_xscale("log", base=2)
    ticks = sizes[:: 1 + len(sizes) // 7]
    axes.set_xticks(ticks, [format_size(size) for size in ticks])


def draw_leads(axes: Axes, panel: list[Comparison]) -> None:
    leads = {each.row.size: each.lead for each in panel if each.lead}
    _, colour, marker = style(TERN)
    ratios = [lead.ratio for lead in leads.values()]
    axes.plot(list(leads), ratios, color=colour, marker=marker, markersize=3)
    band = ([lead.spread[side] for lead in leads.values()] for side in (0, 1))
    axes.fill_between(list(leads), *band, color=colour, alpha=0.15, linewidth=0)
    axes.axhline(1, color="black", linewidth=0.8)
    axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}x"))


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

    is_matching = test.kind is Kind.MATCHING
    with_leads = not is_matching and any(each.lead for each in comparisons)
    heights = [3.2, 1] if with_leads else [1]
    figure = Figure(figsize=(2 + 4.2 * len(panels), 3.4 + 0.9 * len(heights)), layout="constrained")
    grid = figure.subplots(
        len(heights),
        len(panels),
        sharex="col",
        sharey="row",
        squeeze=False,
        gridspec_kw={"height_ratios": heights},
    )
    for column, (title, panel) in zip(grid.T, panels.items(), strict=True):
        (draw_bars if is_matching else draw_curves)(column[0], panel, contenders)
        column[0].set_title(title, fontsize=10)
        if with_leads:
            draw_leads(column[1], panel)
        if not is_matching:
            column[-1].set_xlabel("message size")
    for axes in grid.flat:
        axes.grid(axis="y", alpha=0.3)
        axes.set_axisbelow(True)
        axes.spines[["top", "right"]].set_visible(False)
    if with_leads:
        grid[1][0].set_ylabel("lead over\nbest peer")

    first = grid[0][0]
    if test.kind.lower_is_better:
        first.set_yscale("log")
        first.yaxis.set_major_locator(
            LogLocator(subs=(1,) if is_matching else (1, 2, 5), numticks=12)
        )
        first.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,g}"))
        first.yaxis.set_minor_formatter(NullFormatter())
    else:
        first.set_ylim(bottom=0)
    title, unit, _ = AXES[test.kind]
    first.set_ylabel(f"{unit}\n({'lower' if test.kind.lower_is_better else 'higher'} is better)")
    grid[0][-1].legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    figure.suptitle(title if test.own_test else f"{title} ({test.name})", fontweight="bold")
    return figure


def draw_plots(results: Results, folder: Path) -> list[Path]:
    """Returns the files written."""
    figures = defaultdict(list)
    for each in compare(results):
        row = each.row
        name = "matching" if row.test.kind is Kind.MATCHING else row.test.name
        if not row.test.group and row.size <= LARGEST_SIZES.get(row.test.kind, row.size):
            prefix = {Link.NODE: "", Link.FABRIC: "fabric_"}.get(row.link, "network_")
            figures[prefix + name].append(each)

    folder.mkdir(parents=True, exist_ok=True)
    paths = []
    for name, comparisons in figures.items():
        present = [c for c in results.contenders if any(c in e.summaries for e in comparisons)]
        figure = draw_figure(comparisons, present)
        for suffix in ("svg", "png"):
            paths.append(folder / f"{name}.{suffix}")
            figure.savefig(paths[-1], dpi=120)
    return paths
