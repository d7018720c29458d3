"""One launch of a program by a contender: where its ranks run, its folder, and its end."""

import os
import subprocess
import tempfile
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from . import BenchError
from .contenders import TOLD_TO_YIELD, Contender
from .installations import Family
from .results import Sample, is_peer
from .rows import Cpus, Layout, Row

CONTRIB = Path(__file__).resolve().parent.parent
PATIENCE_SECONDS = 120
EXIT_SECONDS = 10


@dataclass(frozen=True)
class Site:
    """Where the ranks run."""

    cpus: tuple[int, int]
    hosts: tuple[str, str] | None = None  # network namespaces

    @property
    def one_core(self) -> bool:
        return self.cpus[0] == self.cpus[1]

    def enter(self, rank: int) -> list[str]:
        return ["on-host", self.hosts[rank]] if self.hosts else []

    def shares(self, layout: Layout) -> list[tuple[int, list[int]]]:
        """Runs of ranks: how many, and the CPUs that they may use."""
        if layout.cpus is Cpus.BOTH:
            return [(layout.ranks, list(self.cpus))]
        allowed = sorted(os.sched_getaffinity(0))
        half = len(allowed) // 2
        if layout.cpus is Cpus.HALF and half > 1 and not self.one_core:
            return [(1, allowed[:half]), (1, allowed[half:])]
        others = [(layout.ranks - 2, allowed)] if layout.ranks > 2 else []
        return [(1, [cpu]) for cpu in self.cpus] + others


def prepended(variable: str, folders: list[Path]) -> str:
    return os.pathsep.join(filter(None, [*map(str, folders), os.environ.get(variable)]))


class Launch:
    """The ranks work in a scratch folder, where `log` takes what they print."""

    def __init__(self, contender: Contender, site: Site, layout: Layout) -> None:
        self.contender = contender
        self.site = site
        self.layout = layout
        self.scratch = tempfile.TemporaryDirectory(prefix="tern-bench-")
        self.folder = Path(self.scratch.name)

    def start(self, program: list[str], preload: Path | None = None) -> None:
        contender = self.contender
        # Commands and libraries go by bare name where a list of them is split at spaces.
        path = prepended("PATH", [contender.mpi.launcher.parent, CONTRIB])
        with (self.folder / "log").open("w") as log:
            self.process = subprocess.Popen(
                self._command(program, preload),
                # Launchers that start together race to create a shared session folder.
                env=os.environ | contender.environment | {"PATH": path, "TMPDIR": str(self.folder)},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def _command(self, program: list[str], preload: Path | None) -> list[str]:
        contender, site, layout = self.contender, self.site, self.layout
        libraries = ([preload.parent] if preload else []) + contender.library_folders
        variables = contender.environment | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
        variables["LD_LIBRARY_PATH"] = prepended("LD_LIBRARY_PATH", libraries)
        if preload:
            variables |= {"LD_PRELOAD": preload.name, "TERN_BENCH_JOB": str(self.folder)}
        if layout.threaded:
            variables["TERN_BENCH_THREADS"] = "1"
        if site.one_core or (layout.peers_yield and is_peer(contender.name)):
            variables |= TOLD_TO_YIELD[contender.mpi.family]

        command = site.enter(0) + contender.launcher(site.hosts, layout.ranks)
        for index, (count, cpus) in enumerate(site.shares(layout)):
            command += [":", "-n", str(count)] if index else ["-n", str(count)]
            if site.hosts:
                is_open_mpi = contender.mpi.family is Family.OPEN_MPI
                command += ["--host", site.hosts[index]] if is_open_mpi else site.enter(index)
            command += ["taskset", "-c", ",".join(map(str, cpus)), "env", "-C", str(self.folder)]
            command += [*(f"{name}={value}" for name, value in variables.items()), *program]
        return command

    def log(self) -> str:
        return (self.folder / "log").read_text(errors="replace")

    def _failure(self, what: str) -> BenchError:
        self.hang_up()
        self._await_exit(patience=2)
        return BenchError(
            f"{self.contender.name} {what}; --contenders can leave it out. "
            f"It printed:\n{self.log() or '(nothing)'}"
        )

    def hang_up(self) -> None:
        """Tells the ranks to finalize, if they wait to be told."""

    def _await_exit(self, patience: float) -> None:
        for end in (self.process.terminate, self.process.kill):
            try:
                self.process.wait(patience)
                return
            except subprocess.TimeoutExpired:
                end()
                patience = EXIT_SECONDS
        self.process.wait()

    def finish(self) -> None:
        """Waits for a clean exit."""
        self._await_exit(PATIENCE_SECONDS)
        if self.process.returncode:
            raise self._failure("did not exit cleanly")

    def close(self) -> None:
        self.hang_up()
        self._await_exit(patience=1)
        self.scratch.cleanup()


@dataclass(frozen=True)
class FreshJobs:
    """Takes each sample from a launch of its own, without a probe."""

    contender: Contender
    program: Path
    site: Site

    def sample(self, row: Row, effort: float) -> Sample:
        application = row.test.application
        launch = Launch(self.contender, self.site, row.test.layout)
        if application:
            application.prepare(launch.folder)
        launch.start([str(self.program), *row.arguments(effort)])
        with closing(launch):
            launch.finish()
            output = (launch.folder / (application.output if application else "log")).read_text()
        return Sample(self.contender.name, row, *row.parse(output), None)
