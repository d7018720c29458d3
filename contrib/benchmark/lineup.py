"""Decides who takes part in a run, and says who is skipped and why."""

import sys
from argparse import Namespace
from pathlib import Path

from . import BenchError, contenders
from .contenders import FABRIC_PEERS, PEERS, Contender
from .installations import Family, Installation, find_installations, output_of, parse_version
from .programs import Programs, built_for_open_mpi, compile_for_mpich
from .results import TERN


def skip(name: str, reason: str) -> None:
    print(f"Skipped {name}: {reason}.", file=sys.stderr)


def find_ternrun(build: Path) -> Installation:
    ternrun = (build / "ternrun").resolve()
    identity = ternrun.exists() and parse_version(output_of([str(ternrun), "--version"]))
    if not identity:
        raise BenchError(f"{ternrun} is missing or fails; run contrib/quickstart or set TERN_BUILD")
    return Installation(*identity, ternrun)


def terns(options: Namespace, build: Path) -> list[Contender]:
    """Tern itself, then tern-2 and so on for the variants."""
    found = []
    over_fabric = {}
    if options.fabric:
        over_fabric = {"btl": "fabric,self", "btl_fabric_provider_include": options.fabric}
    for number, variant in enumerate([{}, *options.variant], start=1):
        mca = over_fabric | dict(options.mca) | variant
        ternrun = find_ternrun(Path(mca.pop("build", build)))
        name = f"{TERN}-{number}" if variant else TERN
        found.append(contenders.tern(name, ternrun, mca, bool(options.network)))
    return found


def peers(
    names: list[str], installations: list[Installation], options: Namespace, one_core: bool
) -> list[Contender]:
    found = []
    network = bool(options.network)
    for name in names:
        if options.fabric:
            contender = contenders.fabric_peer(name, installations, options.fabric)
        else:
            contender = contenders.peer(name, installations, network)
        if contender is None:
            skip(name, "not on PATH or under a --peer")
        elif network and contender.mpi.family is Family.INTEL:
            skip(name, "it is compared on shared memory only")
        elif one_core and not name.startswith("ob1"):
            skip(name, "it needs a core for each rank")
        else:
            found.append(contender)
    return found


def choose_entrants(
    options: Namespace, build: Path, scratch: Path, one_core: bool
) -> list[tuple[Contender, Programs]]:
    """Each contender with the binaries of its ABI."""
    open_mpi_programs = built_for_open_mpi(build, options.osu)
    installations = find_installations(options.peer)
    names = options.contenders or [TERN, *(FABRIC_PEERS if options.fabric else PEERS)]
    chosen = terns(options, build) if TERN in names else []
    if options.quick and not options.contenders:
        names = [f"ob1-{chosen[0].mpi.major}"]
    peer_names = [name for name in names if name != TERN]
    chosen += peers(peer_names, installations, options, one_core)

    entrants = [(each, open_mpi_programs) for each in chosen if each.mpi.family is Family.OPEN_MPI]
    others = [each for each in chosen if each.mpi.family is not Family.OPEN_MPI]
    compilers = [
        each.compiler
        for each in installations
        if each.family is not Family.OPEN_MPI and each.compiler.exists()
    ]
    if others and compilers:
        mpich_programs = compile_for_mpich(compilers[0], scratch, options.osu_mpich)
        entrants += [(each, mpich_programs) for each in others]
    else:
        for each in others:
            skip(each.name, "found no mpicc of MPICH or Intel MPI to build the benchmark with")
    if not entrants:
        raise BenchError("no contender is left to run; name an installation with --peer")
    return entrants
