"""What can be measured: the tests, their sizes, and how long each sample runs."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum

from . import BenchError
from .applications import Application

KIB = 1 << 10
MIB = 1 << 20
OWN_PROGRAM = "mpibench"
ALL_SIZES = tuple(1 << power for power in range(27))
QUEUE_DEPTH = 10_000
LARGEST_SIZES = {"threads": 256, "blocks": MIB}

SAMPLE_NS = 2e6
MAX_WINDOW = 64
MAX_WINDOW_BYTES = 128 * MIB


class Kind(Enum):
    """What a test measures. The value is the unit of its samples."""

    LATENCY = "us"
    BANDWIDTH = "MB/s"
    BIDIRECTIONAL = "MB/s, both ways"
    RATE = "M messages/s"
    MATCHING = "ns a match"
    ONE_WAY = "us one way"
    CALL = "us a call"
    STEP = "us a step"
    DURATION = "ms"
    SECONDS = "s"
    AGAINST_HAND = "times as long"
    CPU_SHARE = "% of a core"
    MEMORY = "MiB"
    THREAD_RATE = "M messages/s in all"
    PUT_RATE = "M puts/s"
    UPDATE_RATE = "G updates/s"
    MEGAFLOPS = "Mflop/s"
    GIGAFLOPS = "Gflop/s"

    @property
    def lower_is_better(self) -> bool:
        return "/s" not in self.value


class Link(str, Enum):
    """What lies between the two ranks."""

    NODE = "shared memory"
    CLEAN = "clean link"
    LOSSY = "lossy link"
    FABRIC = "libfabric"

    @property
    def is_network(self) -> bool:
        return self in (Link.CLEAN, Link.LOSSY)


class Cpus(Enum):
    """What a rank may run on."""

    OWN = "one of the run's two CPUs; ranks after the first two, any"
    HALF = "half of the machine"
    BOTH = "either of the run's two CPUs"


@dataclass(frozen=True)
class Layout:
    """The kind of job that a test needs."""

    ranks: int = 2
    cpus: Cpus = Cpus.OWN
    threaded: bool = False
    peers_yield: bool = False  # the peers are told that cores are short; Tern has to notice
    fresh: bool = False  # every sample needs a new job


# From a row's size to the program's window and iterations.
Pace = Callable[[int], tuple[int, int]]


@dataclass(frozen=True)
class Test:
    name: str
    kind: Kind
    own_test: str | None = None  # mpibench's name for it; None for the OSU program `name`
    sizes: tuple[int, ...] = ALL_SIZES

    # For workloads.
    group: str | None = None
    size_counts: str = "message"  # or "blocks" or "threads"
    pace: Pace | None = None
    layout: Layout = Layout()
    open_mpi_only: bool = False
    application: Application | None = None
    figure: str | None = None  # a pattern that finds the application's result

    @property
    def is_resizable(self) -> bool:
        """Whether --sizes applies."""
        return len(self.sizes) > 1

    @property
    def program(self) -> str:
        return OWN_PROGRAM if self.own_test else self.name


TESTS = {
    test.name: test
    for test in (
        Test("osu_latency", Kind.LATENCY),
        Test("osu_bw", Kind.BANDWIDTH),
        Test("osu_bibw", Kind.BIDIRECTIONAL),
        Test("osu_mbw_mr", Kind.RATE),
        Test("latency", Kind.LATENCY, "latency"),
        Test("bandwidth", Kind.BANDWIDTH, "bandwidth"),
        Test("bidirectional", Kind.BIDIRECTIONAL, "bidirectional"),
        Test("rate", Kind.RATE, "bandwidth", ALL_SIZES[:13]),
        Test("posted", Kind.MATCHING, "posted", (8,)),
        Test("unexpected", Kind.MATCHING, "unexpected", (8,)),
        Test("posted_any_source", Kind.MATCHING, "posted_any_source", (8,)),
    )
}

NETWORK_ROWS = (
    (Kind.LATENCY, 8, Link.CLEAN),
    (Kind.RATE, 8, Link.CLEAN),
    (Kind.BANDWIDTH, KIB, Link.CLEAN),
    (Kind.BANDWIDTH, MIB, Link.CLEAN),
    (Kind.LATENCY, 8, Link.LOSSY),
    (Kind.BANDWIDTH, MIB, Link.LOSSY),
)


@dataclass(frozen=True)
class Row:
    """One line of the report: a test at one size."""

    test: Test
    size: int
    link: Link = Link.NODE

    def __str__(self) -> str:
        return f"{self.label}, {self.link.value}"

    @property
    def label(self) -> str:
        test = self.test
        if test.size_counts == "threads":
            return f"{test.name}, {self.size}"
        blocks = " blocks" if test.size_counts == "blocks" else ""
        return test.name if test.sizes == (0,) else f"{test.name}, {format_size(self.size)}{blocks}"

    @property
    def window(self) -> int:
        """Messages in one iteration."""
        if self.test.pace:
            return self.test.pace(self.size)[0]
        if self.test.kind is Kind.MATCHING:
            return QUEUE_DEPTH
        if self.test.kind is Kind.LATENCY:
            return 2
        return min(MAX_WINDOW, max(2, MAX_WINDOW_BYTES // self.size))

    def iterations(self, effort: float) -> int:
        """The same for all contenders: enough to keep a fast one busy for milliseconds."""
        if self.test.pace:
            return max(1, round(effort * self.test.pace(self.size)[1]))
        if self.test.kind is Kind.MATCHING:
            return 1  # a linear search takes a tenth of a second over one queue
        is_latency = self.test.kind is Kind.LATENCY
        if self.link is Link.NODE:
            message_ns = (100 if is_latency else 20) + self.size / 40
        else:
            message_ns = (2000 if is_latency else 200) + self.size / 10
        count = max(1, round(effort * SAMPLE_NS / (message_ns * self.window)))
        if self.link is Link.LOSSY and is_latency:
            count //= 4  # each loss stalls TCP for a fifth of a second
        return max(2, count) if is_latency else count

    def arguments(self, effort: float) -> list[str]:
        """The program's command line for one sample."""
        if self.test.application:
            return list(self.test.application.arguments)
        iterations = self.iterations(effort)
        # One round trip is too few to bring a large, fresh buffer into the caches.
        warmup = max(3 if self.test.kind is Kind.LATENCY else 1, iterations // 4)
        if self.test.own_test:
            numbers = (self.size, self.window, warmup, iterations)
            return [self.test.own_test, *map(str, numbers)]
        common = ["-m", f"{self.size}:{self.size}", "-x", str(warmup), "-i", str(iterations)]
        if self.test.kind is Kind.LATENCY:
            return [*common, "-z99"]
        return common if self.test.kind is Kind.CALL else [*common, "-W", str(self.window)]

    def parse(self, output: str) -> tuple[float, float | None]:
        """The value and, for a latency, its 99th percentile, from the program's output."""
        pattern = self.test.figure or rf"^{self.size} +(\d+\.\d+)(?: +(\d+\.\d+))?"
        line = re.search(pattern, output, re.MULTILINE)
        if not line or float(line[1]) == 0:
            raise BenchError(f"found no result for {self} in this output:\n{output}")
        value = float(line[1])
        if self.test.kind is Kind.RATE:
            return value / self.size, None
        return value, float(line[2]) if self.test.kind is Kind.LATENCY and line[2] else None


def default_tests(with_osu: bool) -> list[Test]:
    """OSU's tests if there are any, or else our own counterparts; and matching."""
    return [
        test
        for test in TESTS.values()
        if test.kind is Kind.MATCHING or (test.own_test is None) == with_osu
    ]


def choose_rows(tests: list[Test], sizes: list[int] | None, links: list[Link]) -> list[Row]:
    """Without sizes: all of each test's on a node, and NETWORK_ROWS on a network."""
    rows = []
    for link in links:
        for test in tests:
            if sizes is None and link.is_network:
                chosen = [n for kind, n, on in NETWORK_ROWS if (kind, on) == (test.kind, link)]
            elif sizes is None or not test.is_resizable:
                chosen = list(test.sizes)
            else:
                chosen = sizes
            if max(chosen, default=0) > (most := LARGEST_SIZES.get(test.size_counts, 256 * MIB)):
                raise BenchError(
                    f"{test.name} takes --sizes up to {most}: they give its {test.size_counts}"
                )
            rows += [Row(test, size, link) for size in chosen]
    return rows


def parse_size(text: str) -> int:
    match = re.fullmatch(r"(\d+)([KM]?)", text.upper())
    size = int(match[1]) * {"": 1, "K": KIB, "M": MIB}[match[2]] if match else 0
    if not 1 <= size <= 256 * MIB:
        raise BenchError(f"'{text}' is not a size from 1 to 256M, such as 8, 4K or 1M")
    return size


def parse_sizes(text: str) -> list[int]:
    """Sizes and doubling ranges, such as "8,100,4K:64K"."""
    sizes = set()
    for part in text.split(","):
        first, is_range, last = part.partition(":")
        size, end = parse_size(first), parse_size(last if is_range else first)
        if size > end:
            raise BenchError(f"the size range '{part}' is empty; put the smaller size first")
        while size <= end:
            sizes.add(size)
            size *= 2
    return sorted(sizes)


def format_size(size: int) -> str:
    for unit, name in ((MIB, "MiB"), (KIB, "KiB")):
        if size and size % unit == 0:
            return f"{size // unit} {name}"
    return f"{size} B"
