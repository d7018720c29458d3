"""Finds the MPI installations on this machine."""

import os
import re
import shutil
import subprocess
from dataclasses import dataclass
from enum import Enum
from pathlib import Path

from . import BenchError

# Debian keeps each MPI's commands apart by a suffix.
LAUNCHERS = ("mpiexec", "mpiexec.openmpi", "mpiexec.mpich")


class Family(Enum):
    """The value is how the library names itself."""

    OPEN_MPI = "Open MPI"
    MPICH = "MPICH"
    INTEL = "Intel"


VERSION_PATTERNS = {
    Family.OPEN_MPI: r"\((?:Open MPI|OpenRTE)\) (\d[\d.]*)",
    Family.INTEL: r"Intel\(R\) MPI.*Version (\d[\d.]*)",
    Family.MPICH: r"HYDRA.*\s+Version:\s+(\d[\d.]*)",
}


@dataclass(frozen=True)
class Installation:
    family: Family
    version: str
    launcher: Path

    @property
    def major(self) -> int:
        return int(self.version.split(".")[0])

    @property
    def prefix(self) -> Path:
        return self.launcher.parent.parent

    @property
    def library_folders(self) -> list[Path]:
        folders = (self.prefix / name for name in ("lib", "lib64", "lib/release"))
        return [folder for folder in folders if any(folder.glob("libmpi.so*"))]

    @property
    def compiler(self) -> Path:
        return self.launcher.with_stem("mpicc")

    def has_ucx(self) -> bool:
        info = self.launcher.with_name("ompi_info")
        return info.exists() and "mca:pml:ucx:" in output_of([str(info), "--parsable"])


def output_of(command: list[str]) -> str:
    return subprocess.run(command, capture_output=True, text=True, check=False).stdout


def parse_version(text: str) -> tuple[Family, str] | None:
    """Recognises what a launcher prints for --version."""
    for family, pattern in VERSION_PATTERNS.items():
        if match := re.search(pattern, text):
            return family, match[1]
    return None


def installations_in(search_path: str | None) -> list[Installation]:
    found = []
    for name in LAUNCHERS:
        launcher = shutil.which(name, path=search_path)
        if launcher and (identity := parse_version(output_of([launcher, "--version"]))):
            found.append(Installation(*identity, Path(os.path.abspath(launcher))))
    return found


def find_installations(prefixes: list[Path]) -> list[Installation]:
    """Those under the prefixes first, then those on PATH."""
    found = []
    for prefix in prefixes:
        under_prefix = installations_in(str(prefix / "bin"))
        if not under_prefix:
            raise BenchError(
                f"{prefix}/bin has no mpiexec of Open MPI, MPICH or Intel MPI; "
                "give --peer the folder above an MPI's bin"
            )
        found += under_prefix
    return found + installations_in(None)
