"""Takes the samples: starts every contender's jobs and alternates between them."""

import random
import sys
import time
from contextlib import ExitStack
from dataclasses import dataclass

from . import BenchError
from .comparison import compare
from .contenders import Contender
from .job import Job
from .launch import FreshJobs, Site
from .network import bytes_carried, parse_udp_counters
from .programs import Programs
from .results import TERN, Results
from .rows import Layout, Link, Row
from .schedule import Schedule

# osu_mbw_mr leaves a communicator behind each time, and MPICH has only 2,048.
MAX_TURNS_A_ROUND = 1500

JobKey = tuple[str, Link, Layout]
Jobs = dict[JobKey, list[Job | FreshJobs]]


def job_key(row: Row) -> JobKey:
    """Rows with the same key are served by the same jobs."""
    return row.test.program, row.link, row.test.layout


@dataclass(frozen=True)
class Plan:
    entrants: list[tuple[Contender, Programs]]
    rows: list[Row]
    sites: dict[Link, Site]
    seconds: float
    rounds: int
    effort: float


class Progress:
    """One line, rewritten on a terminal and repeated now and then elsewhere."""

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self.start = self.shown = time.monotonic()
        self.on_terminal = sys.stderr.isatty()

    def elapsed(self) -> float:
        return time.monotonic() - self.start

    def show(self, text: str) -> None:
        if time.monotonic() - self.shown >= (0.25 if self.on_terminal else 10):
            self.shown = time.monotonic()
            line = f"{self.elapsed():.0f} of {self.seconds:g} s: {text}"
            sys.stderr.write(f"\r\033[K{line}" if self.on_terminal else f"{line}\n")

    def clear(self) -> None:
        if self.on_terminal:
            sys.stderr.write("\r\033[K")


def warm_up(job: Job, row: Row) -> None:
    """Connects the ranks, and proves that on a network their messages cross the link."""
    hosts = job.site.hosts
    before = bytes_carried(hosts) if hosts else 0
    effort = 0.1
    job.sample(row, effort)
    if hosts and bytes_carried(hosts) - before < row.size * row.window * row.iterations(effort):
        raise BenchError(f"{job.contender.name} bypassed the link; --contenders can leave it out")


def start_jobs(plan: Plan, cleanup: ExitStack, progress: Progress) -> Jobs:
    jobs: Jobs = {}
    smallest_rows = {job_key(row): row for row in sorted(plan.rows, key=lambda row: -row.size)}
    for key, row in smallest_rows.items():
        group = jobs[key] = []
        site, layout = plan.sites[row.link], row.test.layout
        for contender, programs in plan.entrants:
            path = programs.path(row.test)
            if path and layout.fresh:
                group.append(FreshJobs(contender, path, site))
            elif path:
                job = Job(contender, path, programs.sampler, site, layout)
                cleanup.callback(job.close)
                group.append(job)
    for key, job in running(jobs):
        progress.show(f"starting {key[0]} on {job.contender.name}")
        job.await_start()
        warm_up(job, smallest_rows[key])
    return jobs


def running(jobs: Jobs) -> list[tuple[JobKey, Job]]:
    return [(key, job) for key, group in jobs.items() for job in group if isinstance(job, Job)]


def finish_jobs(jobs: Jobs, results: Results) -> None:
    for _, job in running(jobs):
        job.hang_up()
    for (_, link, _), job in running(jobs):
        job.finish()
        if job.contender.name == TERN and link.is_network:
            results.count_udp(link, parse_udp_counters(job.log()))


def run(plan: Plan, results: Results) -> None:
    """Each round has fresh jobs, since a launch's luck with memory pages lasts as long as it."""
    schedule = Schedule(plan.rows, compare(results))
    progress = Progress(plan.seconds)
    order = random.Random(0)
    rounds_left = plan.rounds
    while schedule.next_row(overdue=progress.elapsed() >= plan.seconds):
        round_end = progress.elapsed() + (plan.seconds - progress.elapsed()) / rounds_left
        with ExitStack() as cleanup:
            cleanup.callback(progress.clear)
            jobs = start_jobs(plan, cleanup, progress)
            for _ in range(MAX_TURNS_A_ROUND):
                start = progress.elapsed()
                row = schedule.next_row(overdue=start >= round_end)
                if row is None or (start >= round_end and rounds_left > 1):
                    break
                group = jobs[job_key(row)]
                turn = [job.sample(row, plan.effort) for job in order.sample(group, len(group))]
                results.samples += turn
                schedule.record(turn, progress.elapsed() - start)
                progress.show(f"{len(results.samples)} samples, {schedule.placement.value}, {row}")
            finish_jobs(jobs, results)
        rounds_left = max(1, rounds_left - 1)
