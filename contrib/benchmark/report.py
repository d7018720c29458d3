"""Prints comparisons as tables, with a summary against the targets."""

from itertools import groupby
from math import floor, log10

from .comparison import Comparison, Verdict, compare
from .placement import Placement, typical_probes
from .results import TERN, Results
from .rows import Kind, Link, Row, format_size
from .targets import MAX_NEEDLESS_SHARE, ceiling


def format_number(value: float | None) -> str:
    """At least three significant digits, and never an exponent."""
    if not value:
        return "-"
    return f"{value:.{max(0, 2 - floor(log10(value)))}f}"


def format_table(lines: list[dict[str, str]]) -> str:
    """The keys are the headings. The first column is flush left."""
    headings = list(dict.fromkeys(heading for line in lines for heading in line))
    grid = [headings] + [[line.get(heading, "") for heading in headings] for line in lines]
    widths = [max(map(len, column)) for column in zip(*grid, strict=True)]
    return "\n".join(
        "  ".join([first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])]).rstrip()
        for first, *rest in grid
    )


def figure_cells(comparison: Comparison, contenders: list[str]) -> dict[str, str]:
    summaries = comparison.summaries
    return {
        name: format_number(summaries[name].typical if name in summaries else None)
        for name in contenders
    }


def lead_cells(comparison: Comparison) -> dict[str, str]:
    lead = comparison.lead
    if lead is None:
        return {"lead": "-", "spread": "-"}
    return {"lead": f"{lead.ratio:.2f}x", "spread": "{:.2f}-{:.2f}".format(*lead.spread)}


def p99_cells(comparison: Comparison) -> dict[str, str]:
    if comparison.row.test.kind is not Kind.LATENCY or comparison.row.test.group:
        return {}
    both = (comparison.summaries.get(name or "") for name in (TERN, comparison.best_peer))
    return {"p99 tern/best": "/".join(format_number(own.p99 if own else None) for own in both)}


def target_cells(comparison: Comparison) -> dict[str, str]:
    limit = ceiling(comparison.row)
    return {"target": f"<= {limit:g}" if limit else f"{comparison.target:.3g}x"}


def name_cells(row: Row) -> dict[str, str]:
    if row.test.group:
        return {"test": row.label, "unit": row.test.kind.value}
    is_matching = row.test.kind is Kind.MATCHING
    return {"test": row.test.name} if is_matching else {"size": format_size(row.size)}


def full_line(comparison: Comparison, contenders: list[str]) -> dict[str, str]:
    most = max(summary.count for summary in comparison.summaries.values())
    line = name_cells(comparison.row) | figure_cells(comparison, contenders)
    line |= {"best peer": comparison.best_peer or "-", **p99_cells(comparison)}
    line |= {"samples": f"{comparison.fewest_samples}-{most}"}
    if TERN in contenders:
        line |= lead_cells(comparison)
        line |= {**target_cells(comparison), "": comparison.verdict.value}
    return line


def table_title(comparison: Comparison) -> str:
    test = comparison.row.test
    name = "matching" if test.kind is Kind.MATCHING else test.name
    subject = test.group or f"{name} ({test.kind.value})"
    return f"{subject}, {comparison.row.link.value}, {comparison.placement.value}"


def print_sampling(results: Results, comparisons: list[Comparison]) -> None:
    for placement, probe_ns in typical_probes(results.samples).items():
        print(f"With {placement.value}, a cache line takes {probe_ns:.0f} ns.")
    kept = sum(own.count for each in comparisons for own in each.summaries.values())
    dropped = len(results.samples) - kept
    print(f"Kept {kept} samples and dropped {dropped} whose probes disagree.")


def print_retransmissions(results: Results) -> None:
    for link, counters in results.udp_counters.items():
        sent = counters["packets_sent"]
        if not sent:
            print(f"On the {link.value}, Tern printed no statistics.")
            continue
        share = counters["needless_retransmissions"] / sent
        verdict = Verdict.MET if share < MAX_NEEDLESS_SHARE else Verdict.MISSED
        target = f" (target: under {MAX_NEEDLESS_SHARE:.0%}, {verdict.value})"
        print(
            f"On the {link.value}, Tern sent {sent} packets: "
            f"{counters['retransmissions'] / sent:.3%} retransmissions, {share:.3%} needless ones"
            f"{target if link is Link.CLEAN else ''}."
        )


def print_verdicts(results: Results, comparisons: list[Comparison]) -> None:
    for placement, group in groupby(comparisons, key=lambda each: each.placement):
        judged = [each for each in group if each.verdict is not Verdict.UNSURE]
        missed = [each for each in judged if each.verdict is Verdict.MISSED]
        unprobed = placement is Placement.ANY
        rows = {s.row for s in results.samples if (s.probes_ns is None) == unprobed}
        print(
            f"\nTargets, {placement.value}: {len(judged) - len(missed)} met, {len(missed)} missed, "
            f"{len(rows) - len(judged)} with too few samples."
        )
        if missed:
            lines = [
                {"missed": str(each.row), **lead_cells(each), **target_cells(each)}
                for each in missed
            ]
            print(format_table(lines))


def print_report(results: Results) -> None:
    comparisons = compare(results)
    for name, description in (results.setup | results.contenders).items():
        print(f"{name}: {description}")
    for title, group in groupby(comparisons, key=table_title):
        lines = [full_line(comparison, list(results.contenders)) for comparison in group]
        print(f"\n{title}\n{format_table(lines)}")
    print()
    print_sampling(results, comparisons)
    print_retransmissions(results)
    if any(comparison.lead for comparison in comparisons):
        print_verdicts(results, comparisons)


def print_brief(results: Results) -> None:
    """One small table, for the quickstart: each row in the placement with the most samples."""
    by_samples = sorted(compare(results), key=lambda each: each.fewest_samples)
    best = {each.row: each for each in by_samples}
    lines = [
        {
            "": f"{each.row.test.name}, {format_size(each.row.size)} ({each.row.test.kind.value})",
            **figure_cells(each, list(results.contenders)),
            **lead_cells(each),
            "placement": each.placement.value,
        }
        for each in sorted(best.values(), key=lambda each: (each.row.test.name, each.row.size))
    ]
    print(format_table(lines) if lines else "The cores moved during every sample; try again.")
