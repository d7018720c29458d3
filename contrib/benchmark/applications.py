"""Whole programs, as Debian installs them: their inputs, and where they print their figures."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

HPCC_EXAMPLE = Path("/usr/share/doc/hpcc/examples/_hpccinf.txt")
LAMMPS_EXAMPLE = Path("/usr/share/lammps/examples/peptide")
# Names, device; then a count and values for M and N, NB, NRHS, NBRHS, P and Q; the threshold.
LU_INPUT = "'LU'\n'two ranks'\n'LU.out'\n6\n1\n600\n600\n1\n16\n1\n1\n1\n1\n1\n2\n1\n1.0\nF\n"


@dataclass(frozen=True)
class Application:
    packages: str
    executable: str  # a pattern under /usr
    prepare: Callable[[Path], object]  # writes the input into the working folder
    example: Path | None = None
    arguments: tuple[str, ...] = ()
    output: str = "log"

    def find(self) -> Path | None:
        if self.example and not self.example.exists():
            return None
        return next(Path("/usr").glob(self.executable), None)


def prepare_hpcc(folder: Path) -> None:
    lines = HPCC_EXAMPLE.read_text().splitlines(keepends=True)
    lines[10] = "1 Ps\n"  # a grid of 1 x 2
    (folder / "hpccinf.txt").write_text("".join(lines))


HPCC = Application("hpcc", "bin/hpcc", prepare_hpcc, HPCC_EXAMPLE, output="hpccoutf.txt")
LAMMPS = Application(
    "lammps and lammps-examples",
    "bin/lmp",
    lambda folder: shutil.copytree(LAMMPS_EXAMPLE, folder, dirs_exist_ok=True),
    LAMMPS_EXAMPLE,
    arguments=("-in", "in.peptide"),
)
SCALAPACK = Application(
    "scalapack-mpi-test",
    "lib/*/scalapack/openmpi-tests/xdlu",
    lambda folder: (folder / "LU.dat").write_text(LU_INPUT),
)
