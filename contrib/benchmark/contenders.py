"""Tern and its peers, each with the settings that suit shared memory or the network best."""

from dataclasses import dataclass, field
from pathlib import Path

from .installations import Family, Installation
from .results import TERN

PEERS = ("ob1-4", "ob1-5", "ucx", "mpich", "intel")
# Open MPI 4's ofi BTL carries no messages, so only its MTL competes.
FABRIC_PEERS = ("mtl-4", "mtl-5", "btl-5", "btl-send-5")

TOLD_TO_YIELD = {
    Family.OPEN_MPI: {"OMPI_MCA_mpi_yield_when_idle": "1"},
    Family.MPICH: {
        "MPIR_CVAR_CH4_PROGRESS_THROTTLE": "1",
        "MPIR_CVAR_CH4_PROGRESS_THROTTLE_NO_PROGRESS_COUNT": "1",
    },
    Family.INTEL: {"I_MPI_THREAD_YIELD": "2", "I_MPI_SPIN_COUNT": "1"},
}


@dataclass(frozen=True)
class Contender:
    name: str
    mpi: Installation  # for Tern, with ternrun as its launcher
    description: str
    mca: dict[str, str] = field(default_factory=dict)
    environment: dict[str, str] = field(default_factory=dict)
    library_folders: list[Path] = field(default_factory=list)

    def launcher(self, hosts: tuple[str, str] | None, ranks: int) -> list[str]:
        """The command before the ranks' own. It binds nothing: all ranks are pinned alike."""
        command = [str(self.mpi.launcher)]
        if self.mpi.family is not Family.OPEN_MPI:
            # The launcher stays in one place, and each rank enters its own host.
            places = ",".join(hosts or ["127.0.0.1"])
            return [*command, "-launcher", "fork", "-hosts", places, "-localhost", "127.0.0.1"]
        command += ["--allow-run-as-root", "--bind-to", "none"]
        mca = dict(self.mca)
        # With a slot for every rank, the launcher does not tell them that they are too many.
        if self.mpi.major < 5:
            mca["orte_set_default_slots"] = str(ranks)
        else:
            command += ["--prtemca", "prte_set_default_slots", str(ranks)]
        if hosts:
            if self.mpi.major < 5:
                mca |= {"plm_rsh_agent": "on-host", "rtc": "^hwloc"}
            else:
                command += ["--prtemca", "plm_ssh_agent", "on-host"]
        return command + [word for setting in mca.items() for word in ("--mca", *setting)]


def listed(settings: dict[str, str]) -> str:
    return "".join(f", {name}={value}" for name, value in settings.items())


def tern(name: str, ternrun: Installation, mca: dict[str, str], network: bool) -> Contender:
    statistics = {"btl_udp_stats": "1"} if network and name == TERN else {}
    return Contender(
        name, ternrun, f"Tern on Open MPI {ternrun.version}{listed(mca)}", mca | statistics
    )


def peer(name: str, installations: list[Installation], network: bool) -> Contender | None:
    """None if it is not installed."""

    def first(family: Family, major: int | None = None) -> Installation | None:
        fitting = (i for i in installations if i.family is family and major in (None, i.major))
        return next(fitting, None)

    mca: dict[str, str] = {}
    environment: dict[str, str] = {}
    ucx_transports = {"UCX_TLS": "tcp,self" if network else "sm,self"}
    if name.startswith("ob1"):
        major = int(name.removeprefix("ob1-"))
        mpi = first(Family.OPEN_MPI, major)
        btl = "tcp" if network else "vader" if major < 5 else "sm"
        mca = {"pml": "ob1", "btl": f"{btl},self"}
    elif name == "ucx":
        newest_first = sorted(installations, key=lambda each: -each.major)
        mpi = next((i for i in newest_first if i.family is Family.OPEN_MPI and i.has_ucx()), None)
        mca = {"pml": "ucx", "pml_ucx_tls": "any", "pml_ucx_devices": "any"}
        environment = ucx_transports
    elif name == "mpich":
        mpi = first(Family.MPICH)
        environment = ucx_transports
        if network:
            environment |= {"MPIR_CVAR_NOLOCAL": "1", "FI_PROVIDER": "tcp"}
    else:
        mpi = first(Family.INTEL)
        environment = {"I_MPI_FABRICS": "shm", "I_MPI_PIN": "off"}
    if mpi is None:
        return None
    settings = listed(mca | environment)
    if mpi.family is Family.INTEL:
        environment["I_MPI_ROOT"] = str(mpi.prefix)
    description = f"{mpi.family.value} {mpi.version}{settings}"
    return Contender(name, mpi, description, mca, environment, mpi.library_folders)


def fabric_peer(name: str, installations: list[Installation], provider: str) -> Contender | None:
    """One of Open MPI's own paths through libfabric. None if that release is not installed."""
    path, _, major = name.rpartition("-")
    fitting = (i for i in installations if (i.family, i.major) == (Family.OPEN_MPI, int(major)))
    mpi = next(fitting, None)
    if mpi is None:
        return None
    # A provider's progress thread would share its rank's core, and slow it severalfold.
    if path == "mtl":
        mca = {"pml": "cm", "mtl": "ofi", "btl": "self", "mtl_ofi_data_progress": "manual"}
    else:
        mca = {"pml": "ob1", "btl": "ofi,self", "btl_ofi_progress_mode": "manual"}
        mca["btl_ofi_mode"] = "2" if path == "btl" else "1"
    prefix = "mtl_ofi" if mpi.major < 5 else "opal_common_ofi"
    mca[f"{prefix}_provider_include"] = provider
    environment = {"FI_PROVIDER": provider.partition(";")[0]}
    description = f"{mpi.family.value} {mpi.version}{listed(mca | environment)}"
    return Contender(name, mpi, description, mca, environment, mpi.library_folders)
