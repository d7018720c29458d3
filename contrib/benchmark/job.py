"""A running job whose first two ranks take a sample on request. sampler.c is the other end."""

import fcntl
import select
import socket
import time
from pathlib import Path

from .contenders import Contender
from .launch import PATIENCE_SECONDS, Launch, Site
from .results import Sample
from .rows import Layout, Link, Row


class Job(Launch):
    """Between samples its ranks sleep in read(), so many jobs can be alive at once."""

    def __init__(
        self, contender: Contender, program: Path, sampler: Path, site: Site, layout: Layout
    ) -> None:
        super().__init__(contender, site, layout)
        self.ranks: list[socket.socket] = []
        self.probe = (self.folder / "probe").open("w")
        fcntl.flock(self.probe, fcntl.LOCK_EX)
        self.listener = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self.listener.bind(str(self.folder / "control"))
        self.listener.listen()
        self.start([str(program)], preload=sampler)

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
        roams = len(self.site.shares(self.layout)[0][1]) > 1
        # Under loss, dropping samples whose placement changed would drop the slow ones.
        ignore_placement = self.site.one_core or roams or row.link is Link.LOSSY
        probes_ns = None if ignore_placement else (before_ns, after_ns)
        return Sample(self.contender.name, row, value, p99, probes_ns)

    def hang_up(self) -> None:
        self.probe.close()
        for connection in (self.listener, *self.ranks):
            connection.close()
