"""How contrib/bench sorts samples by placement, compares them, and chooses the next row."""

import unittest

from benchmark.comparison import Comparison, Lead, Verdict, compare
from benchmark.placement import Placement, sort_samples
from benchmark.results import Results, Sample
from benchmark.rows import TESTS, Link, Row
from benchmark.schedule import Schedule
from benchmark.targets import target_lead
from benchmark.workloads import ALL_TESTS

LATENCY = Row(TESTS["osu_latency"], 8)
BANDWIDTH = Row(TESTS["osu_bw"], 8)
NEAR = (57.0, 58.0)
FAR = (250.0, 262.0)


def samples(row: Row, probes_ns: tuple[float, float] | None, **values: list[float]) -> list[Sample]:
    return [Sample(name, row, value, None, probes_ns) for name in values for value in values[name]]


def compared(taken: list[Sample]) -> list[Comparison]:
    return compare(Results(samples=taken))


def class_sizes(*probes: tuple[float, float] | None) -> dict[Placement, int]:
    groups = sort_samples([Sample("tern", LATENCY, 1, None, pair) for pair in probes])
    return {placement: len(group) for placement, group in groups.items()}


class Sorting(unittest.TestCase):
    def test_a_move_during_the_sample_drops_it(self) -> None:
        sizes = class_sizes(NEAR, (57, 250), FAR, FAR, (250, 57))
        self.assertEqual(sizes, {Placement.NEAR: 1, Placement.FAR: 2})

    def test_an_untypical_placement_is_dropped(self) -> None:
        self.assertEqual(class_sizes(NEAR, NEAR, NEAR, (20, 20), (120, 120)), {Placement.NEAR: 3})

    def test_a_run_that_was_never_near_is_far(self) -> None:
        self.assertEqual(class_sizes(FAR, FAR), {Placement.FAR: 2})

    def test_one_placement_on_the_boundary_is_not_split(self) -> None:
        self.assertEqual(class_sizes((140, 155), (145, 145), (156, 152)), {Placement.NEAR: 3})

    def test_unprobed_samples_are_kept_apart(self) -> None:
        self.assertEqual(class_sizes(None, NEAR), {Placement.NEAR: 1, Placement.ANY: 1})


class Comparing(unittest.TestCase):
    def test_lowest_time_is_best_and_an_outlier_changes_nothing(self) -> None:
        [row] = compared(samples(LATENCY, NEAR, tern=[1, 1, 90], ucx=[2, 2, 2], intel=[3, 3, 3]))
        self.assertEqual((row.best_peer, row.lead and row.lead.ratio), ("ucx", 2))
        self.assertIs(row.verdict, Verdict.MET)

    def test_highest_bandwidth_is_best_and_spread_is_from_quartiles(self) -> None:
        [row] = compared(
            samples(BANDWIDTH, NEAR, tern=[4, 6, 8], ucx=[3, 3, 3], intel=[1, 2, 4, 5, 9])
        )
        self.assertEqual((row.best_peer, row.lead), ("intel", Lead(1.5, (1, 3.5))))
        self.assertIs(row.verdict, Verdict.MISSED)

    def test_a_variant_of_tern_is_no_peer(self) -> None:
        [row] = compared(samples(LATENCY, NEAR, tern=[2], ucx=[3], **{"tern-2": [1.0]}))
        self.assertEqual(row.best_peer, "ucx")

    def test_placements_are_never_mixed(self) -> None:
        taken = samples(LATENCY, NEAR, tern=[1]) + samples(LATENCY, FAR, ucx=[4])
        self.assertEqual([row.lead for row in compared(taken)], [None, None])

    def test_no_verdict_while_a_peer_lacks_samples_of_the_placement(self) -> None:
        taken = samples(LATENCY, NEAR, tern=[1, 1, 1], intel=[2, 2, 2])
        near, _ = compared(taken + samples(LATENCY, FAR, ucx=[1, 1, 1]))
        self.assertIs(near.verdict, Verdict.UNSURE)

    def test_stalls_count_under_loss(self) -> None:
        taken = samples(Row(LATENCY.test, 8, Link.LOSSY), None, tern=[1, 1, 10])
        taken += samples(Row(BANDWIDTH.test, 8, Link.LOSSY), None, tern=[4, 4, 1])
        latency, bandwidth = (row.summaries["tern"] for row in compared(taken))
        self.assertEqual((latency.typical, bandwidth.typical), (4, 2))
        for got, expected in zip(latency.spread + bandwidth.spread, (1, 7, 4 / 3, 4), strict=True):
            self.assertAlmostEqual(got, expected)

    def test_a_ceiling_ignores_the_peers(self) -> None:
        growth = Row(ALL_TESTS["flood_growth"], 0)
        for own, peer, verdict in ((100, 2, Verdict.MET), (200, 500, Verdict.MISSED)):
            [row] = compared(samples(growth, None, tern=[own] * 3, mpich=[peer] * 3))
            self.assertIs(row.verdict, verdict)

    def test_halo_needs_twice_ob1_and_the_lead(self) -> None:
        halo = Row(ALL_TESTS["halo"], 4096)
        for ob1, intel, verdict in (
            (60.0, 40, Verdict.MET),
            (50, 40, Verdict.MISSED),
            (90, 20, Verdict.MISSED),
        ):
            taken = samples(halo, None, tern=[29] * 3, intel=[intel] * 3, **{"ob1-4": [ob1] * 3})
            self.assertIs(compared(taken)[0].verdict, verdict)

    def test_targets(self) -> None:
        for row, placement, lead in (
            (Row(BANDWIDTH.test, 64), Placement.NEAR, 2),
            (Row(BANDWIDTH.test, 128), Placement.NEAR, 1),
            (Row(BANDWIDTH.test, 64), Placement.FAR, 1),
            (Row(TESTS["rate"], 8), Placement.NEAR, 3),
            (Row(ALL_TESTS["huge_pages"], 1 << 20), Placement.FAR, 1.3),
            (Row(ALL_TESTS["huge_pages"], 1 << 19), Placement.NEAR, 1),
            (Row(ALL_TESTS["struct_large"], 256), Placement.FAR, 1.5),
            (Row(TESTS["posted_any_source"], 8), Placement.NEAR, 50),
            (Row(LATENCY.test, 8, Link.CLEAN), Placement.FAR, 1.4),
        ):
            self.assertEqual(target_lead(row, placement), lead, row)


class Scheduling(unittest.TestCase):
    def test_a_new_placement_goes_to_the_row_that_lacks_it(self) -> None:
        schedule = Schedule([LATENCY, BANDWIDTH], [])
        for row, probes_ns in [(BANDWIDTH, FAR)] * 5 + [(LATENCY, FAR)]:
            schedule.record(samples(row, probes_ns, tern=[1]), seconds=1)
        self.assertEqual(schedule.next_row(overdue=False), LATENCY)
        schedule.record(samples(LATENCY, NEAR, tern=[1]), seconds=1)
        self.assertEqual(schedule.next_row(overdue=False), BANDWIDTH)

    def test_every_row_gets_a_turn_however_short_the_time(self) -> None:
        schedule = Schedule([LATENCY, BANDWIDTH], [])
        for row in (LATENCY, BANDWIDTH):
            self.assertEqual(schedule.next_row(overdue=True), row)
            schedule.record(samples(row, NEAR, tern=[1]), seconds=1)
        self.assertIsNone(schedule.next_row(overdue=True))
