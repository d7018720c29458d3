"""The command line of contrib/bench."""

import argparse
import math
from collections.abc import Callable, Iterable
from pathlib import Path

from . import BenchError
from .contenders import FABRIC_PEERS, PEERS
from .results import TERN
from .rows import TESTS, parse_sizes
from .workloads import ALL_TESTS, GROUPS


def names_from(known: Iterable[str]) -> Callable[[str], list[str]]:
    def parse(text: str) -> list[str]:
        names = list(dict.fromkeys(text.split(",")))
        for name in names:
            if name not in known:
                raise argparse.ArgumentTypeError(f"'{name}' is not one of {', '.join(known)}")
        return names

    return parse


def number_from(low: float, high: float = math.inf) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not low <= float(text) < high:
            limit = f" and under {high:g}" if high < math.inf else ""
            raise argparse.ArgumentTypeError(f"must be at least {low:g}{limit}")
        return float(text)

    return number


def sizes(text: str) -> list[int]:
    try:
        return parse_sizes(text)
    except BenchError as error:
        raise argparse.ArgumentTypeError(error) from error


def cpu_pair(text: str) -> tuple[int, int]:
    first, second = map(int, text.split(","))
    return first, second


def settings(text: str) -> dict[str, str]:
    pairs = [word.partition("=") for word in text.split()]
    if not pairs or not all(name and equals for name, equals, _ in pairs):
        raise argparse.ArgumentTypeError(f"'{text}' is not NAME=VALUE, or several with spaces")
    return {name: value for name, _, value in pairs}


def parse_options(arguments: list[str] | None = None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="contrib/bench",
        description="Compares Tern with other MPI layers, using the build in build/ or "
        "$TERN_BUILD. docs/benchmarking.md describes the method.",
    )
    parser.add_argument("--quick", action="store_true", help="a few seconds of Tern beside ob1")

    add = parser.add_argument_group("contenders").add_argument
    everyone = (TERN, *PEERS, *FABRIC_PEERS)
    add("--contenders", type=names_from(everyone), metavar="LIST", help=", ".join(everyone))
    add("--peer", type=Path, action="append", default=[], metavar="PREFIX",
        help="an MPI installation that is not on PATH; repeatable")  # fmt: skip
    add("--mca", nargs=2, action="append", default=[], metavar=("NAME", "VALUE"),
        help="a parameter for Tern; repeatable")  # fmt: skip
    add("--variant", type=settings, action="append", default=[], metavar="'NAME=VALUE ...'",
        help="a further Tern with these parameters, or from build=FOLDER; repeatable")  # fmt: skip

    add = parser.add_argument_group("rows").add_argument
    add("--osu", type=Path, metavar="FOLDER", help="OSU binaries built for Open MPI")
    add("--osu-mpich", type=Path, metavar="FOLDER", help="OSU binaries for MPICH and Intel MPI")
    add("--tests", type=names_from(ALL_TESTS), metavar="LIST",
        help=f"{', '.join(TESTS)}; or tests from the workloads")  # fmt: skip
    add("--workloads", type=names_from(GROUPS), nargs="?", const=list(GROUPS), metavar="LIST",
        help=f"all workloads, or some of {', '.join(GROUPS)}")  # fmt: skip
    add("--sizes", type=sizes, metavar="LIST", help="sizes and doubling ranges, as in 8,4K:1M")

    add = parser.add_argument_group("network").add_argument
    add("--network", nargs="?", const="both", choices=("clean", "lossy", "both"),
        help="run between two network namespaces; needs root")  # fmt: skip
    add("--loss", type=number_from(0.001, 100), default=1.0, metavar="PERCENT",
        help="packets that the lossy link drops each way (default 1)")  # fmt: skip
    add("--no-offload", action="store_true", help="send every frame through the link by itself")

    add = parser.add_argument_group("libfabric").add_argument
    add("--fabric", metavar="PROVIDER",
        help="Tern's fabric transport beside Open MPI's ofi paths, on one node")  # fmt: skip

    add = parser.add_argument_group("sampling").add_argument
    add("--seconds", type=number_from(0), help="time budget (default: by the rows, at most 330)")
    add("--rounds", type=number_from(1), help="launches of each job (default: by the time)")
    add("--effort", type=number_from(0.01, 1000), default=1.0, metavar="FACTOR",
        help="scales the iterations in a sample")  # fmt: skip
    add("--cpus", type=cpu_pair, metavar="A,B", help="default: the first two separate cores")

    add = parser.add_argument_group("results").add_argument
    add("--save", type=Path, metavar="FILE", help="write the raw samples as JSON")
    add("--resume", action="store_true", help="add to the samples in --save's file")
    add("--report", type=Path, nargs="+", metavar="FILE", help="use saved samples; run nothing")
    add("--plots", type=Path, metavar="FOLDER", help="draw SVG and PNG plots; needs matplotlib")

    options = parser.parse_args(arguments)
    if options.resume and not options.save:
        parser.error("--resume needs --save FILE")
    if options.quick and options.network:
        parser.error("--quick runs on one node; leave out --network")
    if options.fabric and (options.quick or options.network):
        parser.error("--fabric goes with neither --quick nor --network")
    named = [ALL_TESTS[name] for name in options.tests or []]
    if options.workloads or any(test.group for test in named):
        for option in ("quick", "network", "fabric"):
            if getattr(options, option):
                parser.error(f"workloads do not run with --{option}; --mca btl picks a transport")
    for name in options.contenders or []:
        if name != TERN and (name in FABRIC_PEERS) != bool(options.fabric):
            parser.error(f"{name} runs only {'without' if options.fabric else 'with'} --fabric")
    return options
