"""contrib/bench from start to end: plan, measure, save, report, plot."""

import importlib.util
import os
import platform
import re
import signal
import sys
import tempfile
from argparse import Namespace
from contextlib import ExitStack
from pathlib import Path

from . import BenchError
from .launch import CONTRIB, Site
from .lineup import choose_entrants, skip
from .network import MTU, joined_hosts
from .options import parse_options
from .report import print_brief, print_report
from .results import Results
from .rows import TESTS, Link, Row, Test, choose_rows, default_tests
from .runner import Plan, job_key, run
from .workloads import ALL_TESTS, GROUPS

LINKS = {
    None: [Link.NODE],
    "clean": [Link.CLEAN],
    "lossy": [Link.LOSSY],
    "both": [Link.CLEAN, Link.LOSSY],
}
QUICK_ROWS = [Row(TESTS["latency"], 8), Row(TESTS["latency"], 8192), Row(TESTS["rate"], 8)]
QUICK_SECONDS = 2.5
ONE_CORE_EFFORT = 0.05  # every message costs a context switch


def choose_cpus(requested: tuple[int, int] | None) -> tuple[int, int]:
    """Two threads of one core, or one CPU twice, only if there is nothing else."""
    allowed = sorted(os.sched_getaffinity(0))
    if requested:
        if not set(requested) <= set(allowed):
            raise BenchError(f"--cpus must name two of {', '.join(map(str, allowed))}")
        return requested

    def core(cpu: int) -> str:
        return Path(f"/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list").read_text()

    first = allowed[0]
    return first, next((cpu for cpu in allowed if core(cpu) != core(first)), allowed[-1])


def workload_tests(groups: list[str], with_osu: bool) -> list[Test]:
    tests = []
    for test in (test for group in groups for test in GROUPS[group]):
        if test.application and not test.application.find():
            skip(test.name, f"it needs Debian's {test.application.packages}")
        elif not (test.own_test or test.application or with_osu):
            skip(test.name, "it needs --osu")
        else:
            tests.append(test)
    return tests


def plan_rows(options: Namespace) -> list[Row]:
    if options.quick and not (options.tests or options.sizes):
        return QUICK_ROWS
    with_osu = bool(options.osu or options.osu_mpich)
    tests = default_tests(with_osu)
    if options.tests or options.workloads:
        named = [ALL_TESTS[name] for name in options.tests or []]
        tests = list(dict.fromkeys(named + workload_tests(options.workloads or [], with_osu)))
    if not tests:
        raise BenchError("none of these workloads can run here")
    if not with_osu and not all(test.own_test or test.application for test in tests):
        raise BenchError("the osu_ tests need a folder of OSU binaries; name it with --osu")
    links = [Link.FABRIC] if options.fabric else LINKS[options.network]
    rows = choose_rows(tests, options.sizes, links)
    if not rows:
        raise BenchError("these tests have no standard row on this link; choose --sizes")
    return rows


def make_plan(options: Namespace, cleanup: ExitStack) -> Plan:
    rows = plan_rows(options)
    cpus = choose_cpus(options.cpus)
    one_core = Site(cpus).one_core
    build = Path(os.environ.get("TERN_BUILD", CONTRIB.parent / "build")).resolve()
    scratch = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="tern-bench-")))
    entrants = choose_entrants(options, build, scratch, one_core)

    for program, test in {row.test.program: row.test for row in rows}.items():
        lacking = [each.name for each, programs in entrants if not programs.path(test)]
        need = "Open MPI" if test.open_mpi_only else "both --osu and --osu-mpich"
        if len(lacking) == len(entrants):
            need += f" and Debian's {test.application.packages}" if test.application else ""
            raise BenchError(f"no contender can run {program}; it needs {need}")
        if lacking and not test.open_mpi_only:
            skip(f"{program} on {', '.join(lacking)}", f"it needs {need}")

    sites: dict[Link, Site] = {}
    for link in dict.fromkeys(row.link for row in rows):
        if not link.is_network:
            sites[link] = Site(cpus)
        else:
            hosts = joined_hosts(options.loss if link is Link.LOSSY else 0, not options.no_offload)
            sites[link] = Site(cpus, cleanup.enter_context(hosts))

    seconds = options.seconds
    if seconds is None:
        row_seconds = sum(
            60 if row.link is Link.LOSSY or row.test.layout.fresh else 3 for row in rows
        )
        seconds = QUICK_SECONDS if options.quick else min(330, 10 + row_seconds)
    jobs = len(entrants) * len({job_key(row) for row in rows})
    rounds = int(options.rounds or min(8, max(1, seconds // (1.5 * jobs))))
    effort = options.effort * (ONE_CORE_EFFORT if one_core else 1)
    return Plan(entrants, rows, sites, seconds, rounds, effort)


def describe(plan: Plan, options: Namespace, results: Results) -> None:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    cpus = next(iter(plan.sites.values())).cpus
    results.setup["machine"] = (
        f"{model[1] if model else platform.machine()}, CPUs {cpus[0]} and {cpus[1]}, "
        f"Linux {platform.release()}"
    )
    if options.network:
        offload = "off" if options.no_offload else "on"
        loss = f", {options.loss:g}% loss on the lossy link" if Link.LOSSY in plan.sites else ""
        results.setup["network"] = f"veth, MTU {MTU}, segmentation offload {offload}{loss}"
    results.contenders |= {each.name: each.description for each, _ in plan.entrants}


def measure(options: Namespace, results: Results) -> None:
    if options.resume and options.save.exists():
        results.load(options.save)
    if options.save and not os.access(options.save.parent, os.W_OK):
        raise BenchError(f"cannot write in {options.save.parent}; give --save another place")
    with ExitStack() as cleanup:
        plan = make_plan(options, cleanup)
        describe(plan, options, results)
        try:
            run(plan, results)
        finally:
            if options.save and results.samples:
                results.save(options.save)


def bench(options: Namespace) -> None:
    if options.plots and not importlib.util.find_spec("matplotlib"):
        raise BenchError(f"--plots needs matplotlib for {sys.executable} (python3-matplotlib)")
    results = Results()
    for path in options.report or []:
        results.load(path)
    if not options.report:
        measure(options, results)
    (print_brief if options.quick else print_report)(results)
    if options.plots:
        from .plots import draw_plots  # only plots need matplotlib

        for path in draw_plots(results, options.plots):
            print(f"Drew {path}")


def main() -> int:
    for ending in (signal.SIGTERM, signal.SIGHUP):  # unwind, so that jobs and namespaces go
        signal.signal(ending, signal.default_int_handler)
    try:
        bench(parse_options())
    except (BenchError, OSError) as error:
        print(f"contrib/bench: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("contrib/bench: interrupted; --report reads what --save has kept", file=sys.stderr)
        return 128 + signal.SIGINT
    return 0
