"""The benchmark binaries of one ABI: Open MPI's, or the one that MPICH and Intel MPI share."""

import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

from . import BenchError
from .rows import OWN_PROGRAM, Test

SOURCES = Path(__file__).parent
SAMPLER = "sampler.so"


@dataclass(frozen=True)
class Programs:
    own: Path
    sampler: Path
    osu_folder: Path | None
    for_open_mpi: bool = True

    def path(self, test: Test) -> Path | None:
        """None for an OSU program if the user named no folder, and for what is not installed."""
        program = test.program
        if test.open_mpi_only and not self.for_open_mpi:
            return None
        if test.application:
            return test.application.find()
        if program == OWN_PROGRAM:
            return self.own
        if self.osu_folder is None:
            return None
        for path in sorted(self.osu_folder.rglob(program)):
            if path.is_file():
                return path.resolve()
        raise BenchError(f"there is no {program} under {self.osu_folder}; build that part of OSU")


def built_for_open_mpi(build: Path, osu_folder: Path | None) -> Programs:
    folder = build / "contrib" / "benchmark"
    programs = Programs(folder / OWN_PROGRAM, folder / ".libs" / SAMPLER, osu_folder)
    if not (programs.own.exists() and programs.sampler.exists()):
        raise BenchError(f"{build} holds no build; run contrib/quickstart or set TERN_BUILD")
    return programs


def compile_for_mpich(compiler: Path, folder: Path, osu_folder: Path | None) -> Programs:
    programs = Programs(folder / OWN_PROGRAM, folder / SAMPLER, osu_folder, for_open_mpi=False)
    # Packaged wrappers often name a compiler that only the packager had.
    environment = {"MPICH_CC": "cc", **os.environ}
    common = [str(compiler), "-O2", "-std=gnu11", "-D_GNU_SOURCE", "-Wl,--enable-new-dtags", "-o"]
    for arguments in (
        [str(programs.own), *map(str, SOURCES.glob("mpibench*.c")), "-lpthread"],
        [str(programs.sampler), "-shared", "-fPIC", str(SOURCES / "sampler.c"), "-ldl"],
    ):
        command = [*common, *arguments, str(SOURCES / "crowd.c")]
        done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
        if done.returncode:
            raise BenchError(f"{compiler} cannot build the benchmark:\n{done.stderr}")
    return programs
