"""The tests that --workloads selects: what programs do that a ping-pong does not show."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from .applications import HPCC, LAMMPS, SCALAPACK, Application
from .rows import KIB, MIB, TESTS, Cpus, Kind, Layout, Pace, Test

SHAPES = ("vector", "subarray", "indexed", "struct")
BLOCK_SIZES = (8, 32, 256)
TYPED_BYTES = {"small": 2 * KIB, "large": MIB}
COMPUTE_MS = 40
NO_SIZE = (0,)

FRESH = Layout(fresh=True)
THREADED = Layout(cpus=Cpus.HALF, threaded=True)
OVERSUBSCRIBED = Layout(ranks=8, cpus=Cpus.BOTH, peers_yield=True, fresh=True)
CROWD = Layout(ranks=128)


def fixed(window: int = 1, iterations: int = 1) -> Pace:
    return lambda _: (window, iterations)


def own(name: str, kind: Kind, sizes: tuple[int, ...], pace: Pace) -> Test:
    """One of mpibench's tests, under its own name."""
    return Test(name, kind, name, sizes, pace=pace)


def datatypes() -> Iterator[Test]:
    def pace(total: int) -> Pace:
        return lambda block: (max(1, total // block // 4) * 4, max(8, 4 * MIB // total))

    for suffix, kind in (("", Kind.ONE_WAY), ("_against_hand", Kind.AGAINST_HAND)):
        for length, total in TYPED_BYTES.items():
            for shape in SHAPES:
                test = own(shape + suffix, kind, BLOCK_SIZES, pace(total))
                yield replace(test, name=f"{shape}_{length}{suffix}", size_counts="blocks")


def large() -> Iterator[Test]:
    def pace(size: int) -> tuple[int, int]:
        return 1, max(4, 32 * MIB // max(size, 16 * KIB))

    yield own("ordinary_pages", Kind.ONE_WAY, (64 * KIB, MIB, 16 * MIB), pace)
    yield own("huge_pages", Kind.ONE_WAY, (MIB, 16 * MIB), pace)
    yield own("alloc_mem", Kind.ONE_WAY, (MIB, 16 * MIB), pace)


def threads() -> Iterator[Test]:
    shared = own("threads_shared", Kind.THREAD_RATE, (2, 4, 8, 16), fixed(64, 20))
    shared = replace(shared, size_counts="threads", layout=replace(THREADED, peers_yield=True))
    yield replace(shared, name="one_thread", sizes=(1,), layout=THREADED)
    yield shared
    yield replace(shared, name="threads_separate", own_test="threads_separate")


def oversubscribed() -> Iterator[Test]:
    yield replace(own("halo", Kind.STEP, (4 * KIB,), fixed(1, 200)), layout=OVERSUBSCRIBED)


def idle() -> Iterator[Test]:
    yield own("idle_cpu", Kind.CPU_SHARE, NO_SIZE, fixed(100))
    yield own("wake_up", Kind.ONE_WAY, NO_SIZE, fixed(10, 3))
    yield own("passive_target", Kind.PUT_RATE, (8,), fixed(10, 10))


def overlap() -> Iterator[Test]:
    for name in ("sender_computes", "receiver_computes"):
        yield own(name, Kind.DURATION, (16 * MIB,), fixed(COMPUTE_MS))


def floods() -> Iterator[Test]:
    for name in ("flood_growth", "flood_kept"):
        yield replace(own(name, Kind.MEMORY, (0, KIB), fixed(1, 2000)), layout=FRESH)


def crowd() -> Iterator[Test]:
    fresh_crowd = replace(CROWD, fresh=True)
    start_up = own("start_up", Kind.DURATION, NO_SIZE, fixed())
    memory = own("shared_memory", Kind.MEMORY, (16 * KIB,), fixed(1, 4))
    for test in (
        replace(start_up, layout=FRESH),
        replace(start_up, name="crowd_start_up", layout=fresh_crowd),
        replace(memory, name="crowd_memory", layout=fresh_crowd),
        replace(TESTS["latency"], name="crowd_latency", sizes=(8,), layout=CROWD),
    ):
        yield replace(test, open_mpi_only=True)


def programs() -> Iterator[Test]:
    def whole(name: str, kind: Kind, application: Application, figure: str) -> Test:
        test = Test(name, kind, sizes=NO_SIZE, application=application, figure=figure)
        return replace(test, layout=FRESH, open_mpi_only=True)

    yield whole("hpcc_latency", Kind.ONE_WAY, HPCC, r"^RandomlyOrderedRingLatency_usec=(\S+)")
    yield whole("hpcc_random_access", Kind.UPDATE_RATE, HPCC, r"^MPIRandomAccess_GUPs=(\S+)")
    yield whole("hpcc_fft", Kind.GIGAFLOPS, HPCC, r"^MPIFFT_Gflops=(\S+)")
    yield whole("lammps", Kind.SECONDS, LAMMPS, r"^Loop time of (\S+)")
    yield whole("scalapack_lu", Kind.MEGAFLOPS, SCALAPACK, r"^WALL .* (\S+) PASSED")


def collectives() -> Iterator[Test]:
    def pace(size: int) -> tuple[int, int]:
        return 1, max(10, 20 * MIB // (size + 10 * KIB))

    for name in ("allreduce", "bcast", "alltoall", "allgather"):
        sizes = (8, 8 * KIB, MIB)
        yield Test(f"osu_{name}", Kind.CALL, sizes=sizes, pace=pace, open_mpi_only=True)


MAKERS: tuple[Callable[[], Iterator[Test]], ...] = (
    datatypes, large, threads, oversubscribed, idle, overlap, floods, crowd, programs, collectives,
)  # fmt: skip
GROUPS = {make.__name__: [replace(t, group=make.__name__) for t in make()] for make in MAKERS}
ALL_TESTS = TESTS | {test.name: test for group in GROUPS.values() for test in group}
