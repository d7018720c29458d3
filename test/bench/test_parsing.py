"""How contrib/bench reads its options, the programs' output and its own files."""

import io
import tempfile
import unittest
from collections import Counter
from contextlib import redirect_stderr
from pathlib import Path

from benchmark import BenchError
from benchmark.installations import Family, parse_version
from benchmark.network import parse_udp_counters
from benchmark.options import parse_options
from benchmark.results import Results, Sample
from benchmark.rows import TESTS, Link, Row, choose_rows, default_tests, parse_sizes
from benchmark.workloads import ALL_TESTS


class ProgramOutput(unittest.TestCase):
    def test_latency_comes_with_its_tail(self) -> None:
        output = "# 8 bytes\n80    9.99    9.99\n8     0.0870     0.1010\n"
        self.assertEqual(Row(TESTS["osu_latency"], 8).parse(output), (0.087, 0.101))

    def test_rate_is_derived_from_bandwidth(self) -> None:
        output = "8     280.00     35000000.00\n"
        self.assertEqual(Row(TESTS["osu_mbw_mr"], 8).parse(output), (35.0, None))

    def test_missing_or_zero_result_is_an_error(self) -> None:
        for output in ("", "16  1.00\n", "8  0.00\n", "8  inf\n"):
            with self.subTest(output), self.assertRaisesRegex(BenchError, "no result for osu_bw"):
                Row(TESTS["osu_bw"], 8).parse(output)

    def test_programs_have_their_own_figures(self) -> None:
        for name, output, value in (
            ("hpcc_fft", "StarFFT_Gflops=9.5\nMPIFFT_Gflops=7.25\n", 7.25),
            ("lammps", "Loop time of 1.5 on 2 procs for 300 steps\n", 1.5),
            (
                "scalapack_lu",
                "WALL   600   600  16  1  1  2  1  0.03  0.00  4201.50 PASSED\n",
                4201.5,
            ),
        ):
            self.assertEqual(Row(ALL_TESTS[name], 0).parse(output), (value, None))

    def test_a_wrong_solution_has_no_figure(self) -> None:
        with self.assertRaisesRegex(BenchError, "no result for scalapack_lu"):
            Row(ALL_TESTS["scalapack_lu"], 0).parse("WALL   600  0.03  4201.50 FAILED\n")

    def test_udp_counters_are_summed_over_ranks(self) -> None:
        log = (
            "rank 0 packets_sent=100 retransmissions=5 needless_retransmissions=1\n"
            "rank 1 packets_sent=50 retransmissions=2 needless_retransmissions=2\n"
        )
        expected = Counter(packets_sent=150, retransmissions=7, needless_retransmissions=3)
        self.assertEqual(parse_udp_counters(log), expected)

    def test_launchers_are_recognised(self) -> None:
        for text, expected in (
            ("mpiexec (OpenRTE) 4.1.4\n", (Family.OPEN_MPI, "4.1.4")),
            ("mpirun (Open MPI) 5.0.11\n", (Family.OPEN_MPI, "5.0.11")),
            ("HYDRA build details:\n    Version:      5.0.2\n", (Family.MPICH, "5.0.2")),
            ("Intel(R) MPI Library, Version 2021.17 Build 1", (Family.INTEL, "2021.17")),
            ("srun 23.11", None),
        ):
            self.assertEqual(parse_version(text), expected)


class Options(unittest.TestCase):
    def test_sizes_and_ranges(self) -> None:
        self.assertEqual(parse_sizes("1m,100,3K:12K,100"), [100, 3072, 6144, 12288, 1 << 20])

    def test_bad_options_name_their_fault(self) -> None:
        for arguments, complaint in (
            (["--sizes", "0"], "'0' is not a size"),
            (["--sizes", "8:"], "'' is not a size"),
            (["--sizes", "4K:8"], "smaller size first"),
            (["--tests", "latency,speed"], "'speed' is not one of"),
            (["--loss", "100"], "under 100"),
            (["--seconds", "nan"], "at least 0"),
            (["--variant", "fast"], "not NAME=VALUE"),
            (["--workloads", "flood"], "'flood' is not one of"),
            (["--tests", "halo", "--network"], "do not run with --network"),
            (["--resume"], "needs --save"),
            (["--fabric", "tcp", "--network"], "neither --quick nor --network"),
            (["--contenders", "mtl-4"], "only with --fabric"),
        ):
            with redirect_stderr(io.StringIO()) as message, self.assertRaises(SystemExit):
                parse_options(arguments)
            self.assertIn(complaint, message.getvalue())

    def test_sizes_leave_matching_alone(self) -> None:
        rows = choose_rows([TESTS["latency"], TESTS["posted"]], [100], [Link.NODE])
        self.assertEqual(rows, [Row(TESTS["latency"], 100), Row(TESTS["posted"], 8)])

    def test_a_message_size_is_not_taken_for_a_number_of_threads(self) -> None:
        with self.assertRaisesRegex(BenchError, "up to 256: they give its threads"):
            choose_rows([ALL_TESTS["threads_shared"]], [4096], [Link.NODE])

    def test_a_network_has_its_own_rows(self) -> None:
        rows = choose_rows(default_tests(with_osu=True), None, [Link.LOSSY])
        self.assertEqual(
            list(map(str, rows)), ["osu_latency, 8 B, lossy link", "osu_bw, 1 MiB, lossy link"]
        )


class SavedResults(unittest.TestCase):
    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.path = Path(folder.name) / "samples.json"

    def test_nothing_is_lost(self) -> None:
        samples = [
            Sample("tern", Row(TESTS["latency"], 8), 0.08, 0.1, (57.0, 58.0)),
            Sample("ucx", Row(TESTS["osu_bw"], 1024, Link.LOSSY), 200.0, None, None),
            Sample("tern", Row(ALL_TESTS["flood_kept"], 0), 1.5, None, None),
        ]
        counters = {Link.LOSSY: Counter(packets_sent=7)}
        saved = Results({"machine": "m"}, {"tern": "t", "ucx": "u"}, samples, counters)
        saved.save(self.path)
        loaded = Results()
        loaded.load(self.path)
        self.assertEqual(loaded, saved)

    def test_other_files_are_refused(self) -> None:
        for text in ("latency 8", "[]", "{}"):
            self.path.write_text(text)
            with self.subTest(text), self.assertRaisesRegex(BenchError, "not a file written by"):
                Results().load(self.path)
