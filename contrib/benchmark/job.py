"""A running two-rank job that takes a sample on request. sampler.c is the other end."""

import os
import select
import socket
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from . import BenchError
from .contenders import Contender
from .installations import Family
from .results import Sample
from .rows import Link, Row

CONTRIB = Path(__file__).resolve().parent.parent
PATIENCE_SECONDS = 60
EXIT_SECONDS = 10


@dataclass(frozen=True)
class Site:
    """Where the two ranks run."""

    cpus: tuple[int, int]
    hosts: tuple[str, str] | None = None  # network namespaces

    @property
    def one_core(self) -> bool:
        return self.cpus[0] == self.cpus[1]

    def enter(self, rank: int) -> list[str]:
        return ["on-host", self.hosts[rank]] if self.hosts else []


def prepended(variable: str, folders: list[Path]) -> str:
    return os.pathsep.join(filter(None, [*map(str, folders), os.environ.get(variable)]))


class Job:
    """Between samples its ranks sleep in read(), so many jobs can be alive at once."""

    def __init__(self, contender: Contender, program: Path, sampler: Path, site: Site) -> None:
        self.contender = contender
        self.site = site
        self.ranks: list[socket.socket] = []
        self.scratch = tempfile.TemporaryDirectory(prefix="tern-bench-")
        self.folder = Path(self.scratch.name)
        (self.folder / "probe").touch()
        self.listener = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self.listener.bind(str(self.folder / "control"))
        self.listener.listen()
        # Commands and libraries go by bare name where a list of them is split at spaces.
        path = prepended("PATH", [contender.mpi.launcher.parent, CONTRIB])
        with (self.folder / "log").open("w") as log:
            self.process = subprocess.Popen(
                self._command(program, sampler),
                # Launchers that start together race to create a shared session folder.
                env=os.environ | contender.environment | {"PATH": path, "TMPDIR": str(self.folder)},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def _command(self, program: Path, sampler: Path) -> list[str]:
        contender, site = self.contender, self.site
        variables = contender.environment | {
            "LD_LIBRARY_PATH": prepended(
                "LD_LIBRARY_PATH", [sampler.parent, *contender.library_folders]
            ),
            "LD_PRELOAD": sampler.name,
            "TERN_BENCH_JOB": str(self.folder),
        }
        command = site.enter(0) + contender.launcher(site.hosts, site.one_core)
        for rank, cpu in enumerate(site.cpus):
            command += [":", "-n", "1"] if rank else ["-n", "1"]
            if site.hosts:
                is_open_mpi = contender.mpi.family is Family.OPEN_MPI
                command += ["--host", site.hosts[rank]] if is_open_mpi else site.enter(rank)
            command += ["taskset", "-c", str(cpu), "env"]
            command += [*(f"{name}={value}" for name, value in variables.items()), str(program)]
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

    def _receive(self, rank: socket.socket, doing: str) -> str:
        if not select.select([rank], [], [], PATIENCE_SECONDS)[0]:
            raise self._failure(f"hung in {doing}")
        try:
            reply = rank.recv(4096).decode()
        except ConnectionError:
            reply = ""
        if not reply:
            raise self._failure(f"died in {doing}")
        return reply

    def await_start(self) -> None:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while len(self.ranks) < 2:
            if select.select([self.listener], [], [], 0.1)[0]:
                self.ranks.append(self.listener.accept()[0])
            elif self.process.poll() is not None or time.monotonic() > deadline:
                raise self._failure("did not start")
        mpi = self.contender.mpi
        for rank in self.ranks:
            library = self._receive(rank, "start-up")
            if mpi.family.value not in library or mpi.version not in library:
                raise self._failure(
                    f"ran on '{library}' instead of {mpi.family.value} {mpi.version}: "
                    "the benchmark is linked with a fixed library path, or for another MPI"
                )

    def sample(self, row: Row, effort: float) -> Sample:
        command = "".join(f"{argument}\0" for argument in row.arguments(effort)).encode()
        try:
            for rank in self.ranks:
                rank.send(command)
        except ConnectionError as error:
            raise self._failure(f"died before {row}") from error
        replies = [self._receive(rank, str(row)) for rank in self.ranks]
        before_ns, after_ns = map(float, replies[0].split())
        value, p99 = row.parse((self.folder / "output").read_text())
        # Under loss, dropping samples whose placement changed would drop the slow ones.
        ignore_placement = self.site.one_core or row.link is Link.LOSSY
        probes_ns = None if ignore_placement else (before_ns, after_ns)
        return Sample(self.contender.name, row, value, p99, probes_ns)

    def hang_up(self) -> None:
        """Tells the ranks to finalize."""
        for connection in (self.listener, *self.ranks):
            connection.close()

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
        """Waits for a clean exit after hang_up."""
        self._await_exit(EXIT_SECONDS)
        if self.process.returncode:
            raise self._failure("did not exit cleanly")

    def close(self) -> None:
        self.hang_up()
        self._await_exit(patience=1)
        self.scratch.cleanup()
