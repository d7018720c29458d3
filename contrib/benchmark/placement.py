"""Sorts samples by how far apart the two cores were while they were taken."""

from enum import Enum
from statistics import median

from .results import Sample

FAR_NS = 150.0  # cores that share a cache pass a line in well under this
TOLERANCE = 1.4  # probes within this factor of each other saw the same placement


class Placement(Enum):
    NEAR = "cores near"
    FAR = "cores far apart"
    ANY = "any placement"


def placement_of(probe_ns: float) -> Placement:
    return Placement.NEAR if probe_ns < FAR_NS else Placement.FAR


def agree(first_ns: float, second_ns: float) -> bool:
    return max(first_ns, second_ns) <= TOLERANCE * min(first_ns, second_ns)


def typical_probes(samples: list[Sample]) -> dict[Placement, float]:
    """The median probe of each placement that occurred."""
    steady = [s.probes_ns[0] for s in samples if s.probes_ns and agree(*s.probes_ns)]
    sides = {side: [ns for ns in steady if placement_of(ns) is side] for side in Placement}
    typical = {side: median(probes) for side, probes in sides.items() if probes}
    if len(typical) == 2 and agree(*typical.values()):  # one placement, astride the boundary
        return {placement_of(median(steady)): median(steady)}
    return typical


def sort_samples(samples: list[Sample]) -> dict[Placement, list[Sample]]:
    """Drops each sample whose two probes are not both typical of one placement."""
    typical = typical_probes(samples)
    groups: dict[Placement, list[Sample]] = {placement: [] for placement in Placement}
    for sample in samples:
        if sample.probes_ns is None:
            groups[Placement.ANY].append(sample)
            continue
        for placement, typical_ns in typical.items():
            if all(agree(probe_ns, typical_ns) for probe_ns in sample.probes_ns):
                groups[placement].append(sample)
                break
    return {placement: group for placement, group in groups.items() if group}
