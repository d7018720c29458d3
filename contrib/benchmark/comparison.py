"""Statistics: from samples of one placement to Tern's lead over the best peer."""

from collections import defaultdict
from dataclasses import dataclass
from enum import Enum
from math import sqrt
from statistics import fmean, median, quantiles, stdev

from .placement import Placement, sort_samples
from .results import TERN, Results, Sample, is_peer
from .rows import Link, Row
from .targets import LEADS_OVER_OB1, ceiling, target_lead
from .workloads import ALL_TESTS

MIN_SAMPLES = 3


class Verdict(Enum):
    MET = "met"
    MISSED = "MISSED"
    UNSURE = "few samples"


@dataclass(frozen=True)
class Summary:
    """One contender in one row."""

    typical: float
    spread: tuple[float, float]
    p99: float | None
    count: int


def median_and_quartiles(values: list[float]) -> list[float]:
    """Lower quartile, median, upper quartile."""
    return quantiles(values, method="inclusive") if len(values) > 1 else values * 3


def mean_and_error(times: list[float]) -> list[float]:
    """The mean, between a standard error less and one more."""
    mean = fmean(times)
    error = stdev(times) / sqrt(len(times)) if len(times) > 1 else 0
    return [mean - error, mean, mean + error]


def summarise(samples: list[Sample]) -> Summary:
    """Under loss, the mean over all traffic replaces the median: rare stalls are the point."""
    row = samples[0].row
    values = [sample.value for sample in samples]
    if row.link is not Link.LOSSY:
        low, typical, high = median_and_quartiles(values)
    elif row.test.kind.lower_is_better:
        low, typical, high = mean_and_error(values)
    else:
        high, typical, low = (1 / time for time in mean_and_error([1 / rate for rate in values]))
    tails = [sample.p99 for sample in samples if sample.p99 is not None]
    return Summary(typical, (low, high), median(tails) if tails else None, len(values))


@dataclass(frozen=True)
class Lead:
    """How many times faster Tern is. The spread pairs opposite ends of the two spreads."""

    ratio: float
    spread: tuple[float, float]


@dataclass(frozen=True)
class Comparison:
    row: Row
    placement: Placement
    summaries: dict[str, Summary]
    fewest_samples: int  # of any contender that ran the row; 0 if one never met this placement

    @property
    def best_peer(self) -> str | None:
        peers = {name: own.typical for name, own in self.summaries.items() if is_peer(name)}
        best = min if self.row.test.kind.lower_is_better else max
        return best(peers, key=peers.__getitem__) if peers else None

    @property
    def lead(self) -> Lead | None:
        if self.best_peer is None or TERN not in self.summaries:
            return None
        above, below = self.summaries[TERN], self.summaries[self.best_peer]
        if self.row.test.kind.lower_is_better:
            above, below = below, above
        spread = above.spread[0] / below.spread[1], above.spread[1] / below.spread[0]
        return Lead(above.typical / below.typical, spread)

    @property
    def target(self) -> float:
        """The lead over the best peer that meets every target of the row."""
        leads = [target_lead(self.row, self.placement)]
        if self.best_peer and (over_ob1 := LEADS_OVER_OB1.get(self.row.test.name)):
            best = self.summaries[self.best_peer].typical
            ob1 = (own for name, own in self.summaries.items() if name.startswith("ob1"))
            leads += [over_ob1 * best / own.typical for own in ob1]
        return max(leads)

    @property
    def verdict(self) -> Verdict:
        if self.fewest_samples < MIN_SAMPLES or TERN not in self.summaries:
            return Verdict.UNSURE
        if limit := ceiling(self.row):
            return Verdict.MET if self.summaries[TERN].typical <= limit else Verdict.MISSED
        if self.lead is None:
            return Verdict.UNSURE
        return Verdict.MET if self.lead.ratio >= self.target else Verdict.MISSED


def by_row_and_contender(samples: list[Sample]) -> dict[Row, dict[str, list[Sample]]]:
    rows: dict[Row, dict[str, list[Sample]]] = defaultdict(lambda: defaultdict(list))
    for sample in samples:
        rows[sample.row][sample.contender].append(sample)
    return rows


def compare(results: Results) -> list[Comparison]:
    """Every row in every placement in which it has samples, in the order of the report."""
    entrants = by_row_and_contender(results.samples)
    comparisons = []
    for placement, samples in sort_samples(results.samples).items():
        rows = by_row_and_contender(samples)
        for row in sorted(rows, key=lambda r: (r.link, list(ALL_TESTS).index(r.test.name), r.size)):
            summaries = {name: summarise(own) for name, own in rows[row].items()}
            fewest = min(len(rows[row].get(name, ())) for name in entrants[row])
            comparisons.append(Comparison(row, placement, summaries, fewest))
    return comparisons
