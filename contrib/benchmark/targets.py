"""The lead over the best peer that Tern aims for in each row."""

from .placement import Placement
from .rows import KIB, MIB, Kind, Link, Row
from .workloads import COMPUTE_MS

MAX_NEEDLESS_SHARE = 0.01

# Link, kind, smallest size, largest size, lead.
LEADS = (
    (Link.NODE, Kind.RATE, 8, 8, 3.0),
    (Link.NODE, Kind.BANDWIDTH, 1, 64, 2.0),
    (Link.NODE, Kind.RATE, 1, 64, 2.0),
    (Link.NODE, Kind.LATENCY, 1, 32, 1.1),
    (Link.NODE, Kind.LATENCY, 256, 2 * KIB, 1.3),
    (Link.NODE, Kind.BANDWIDTH, 4 * KIB, 16 * KIB, 1.5),
    (Link.CLEAN, Kind.LATENCY, 8, 8, 1.4),
    (Link.CLEAN, Kind.RATE, 8, 8, 20.0),
    (Link.CLEAN, Kind.BANDWIDTH, KIB, KIB, 5.0),
    (Link.CLEAN, Kind.BANDWIDTH, MIB, MIB, 2.0),
    (Link.LOSSY, Kind.LATENCY, 8, 8, 50.0),
    (Link.LOSSY, Kind.BANDWIDTH, MIB, MIB, 1.5),
    (Link.FABRIC, Kind.RATE, 1, 64, 2.0),
)
MATCHING_LEADS = {"posted": 1.5, "unexpected": 1.5, "posted_any_source": 50.0}

# These hold in every placement. A group or a test, smallest size, largest size, lead.
WORKLOAD_LEADS = (
    ("datatypes", 8, 256, 1.5),
    ("huge_pages", MIB, 256 * MIB, 1.3),
    ("alloc_mem", MIB, 256 * MIB, 1.3),
    ("threads", 1, 16, 2.0),
)
LEADS_OVER_OB1 = {"halo": 2.0}
CEILINGS = {
    "idle_cpu": 5,
    "wake_up": 100,
    "sender_computes": COMPUTE_MS / 2,
    "receiver_computes": COMPUTE_MS / 2,
    "flood_growth": 128,
    "flood_kept": 16,
    "crowd_memory": 4,
}


def ceiling(row: Row) -> float | None:
    """For a row that is judged by Tern's own figure, whatever the peers do."""
    return 1 if row.test.kind is Kind.AGAINST_HAND else CEILINGS.get(row.test.name)


def target_lead(row: Row, placement: Placement) -> float:
    """Rows without a stated lead must not be behind; nor must any on a node with far cores."""
    for name, smallest, largest, lead in WORKLOAD_LEADS:
        if name in (row.test.group, row.test.name) and smallest <= row.size <= largest:
            return lead
    if row.test.group:
        return 1.0
    if row.link is Link.NODE and placement is not Placement.NEAR:
        return 1.0
    if row.link is Link.NODE and row.test.name in MATCHING_LEADS:
        return MATCHING_LEADS[row.test.name]
    for link, kind, smallest, largest, lead in LEADS:
        if (link, kind) == (row.link, row.test.kind) and smallest <= row.size <= largest:
            return lead
    return 1.0
