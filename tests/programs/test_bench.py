"""The benchmark's statistics, on a simulated machine, and the work that its sweep draws."""

import math
import random
import sys
import unittest
from collections import Counter
from functools import partial

from programs.harness import REPOSITORY

sys.path.append(str(REPOSITORY / "bench"))
from intervals import Estimate, ratio, take_turns  # noqa: E402
from sweep import cases, native  # noqa: E402
from sweep.results import Outcome, Sweep, merged  # noqa: E402


class DriftingMachine:
    """It slows steadily, changes gear by 1.8×, is slow on every other trial, and has hiccups."""

    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        self.trials = 0
        self.gear = 1.0

    def time(self, work: float) -> float:
        self.trials += 1
        if self.random.random() < 0.1:
            self.gear = 1.8 / self.gear
        drift = self.gear * 1.005**self.trials * (1.04 if self.trials % 2 else 1)
        hiccup = 3 if self.random.random() < 0.05 else 1
        return work * drift * hiccup * math.exp(self.random.gauss(0, 0.02))


class Intervals(unittest.TestCase):
    def estimates(self, rounds: int) -> list[Estimate]:
        found = []
        for seed in range(400):
            time = DriftingMachine(seed).time
            turns = take_turns(partial(time, 4), partial(time, 1), rounds, random.Random(-seed - 1))
            found.append(ratio(*turns))
        return found

    def test_the_interval_covers_the_true_ratio_under_drift(self) -> None:
        for rounds in (6, 9, 17, 40):
            covered = [one.low <= 4 <= one.high for one in self.estimates(rounds)]
            self.assertTrue(0.93 < sum(covered) / len(covered) < 0.99, (rounds, sum(covered)))

    def test_few_rounds_are_marked_and_many_are_not(self) -> None:
        self.assertGreater(sum(one.is_wide for one in self.estimates(6)), 200)
        self.assertEqual(sum(one.is_wide for one in self.estimates(40)), 0)

    def test_too_few_rounds_are_refused(self) -> None:
        with self.assertRaisesRegex(ValueError, "needs 6 rounds"):
            ratio([1] * 5, [1] * 5)


class Sweeps(unittest.TestCase):
    def test_the_seed_decides_the_rows_and_they_cover_the_ranges(self) -> None:
        drawn = cases.draw(1, 200 * len(cases.GROUPS))
        self.assertEqual(drawn[:50], cases.draw(1, 50))
        self.assertNotEqual(drawn[:50], cases.draw(2, 50))
        self.assertEqual(drawn, [cases.Case.parse(case.name) for case in drawn])
        self.assertEqual(Counter(case.group for case in drawn), dict.fromkeys(cases.GROUPS, 200))
        self.assertEqual({case.function for case in drawn}, set().union(*cases.FUNCTIONS.values()))
        for axis, least, most in (("rows", 2, 2048), ("count", 1, 10_000)):
            sizes = [getattr(case, axis) for case in drawn]
            self.assertEqual(min(sizes), least)
            self.assertTrue(0.8 * most < max(sizes) <= most, axis)
        self.assertTrue(any(case.rank == case.full_rank > 100 for case in drawn))
        self.assertLessEqual(max(case.seconds() for case in drawn), cases.MOST_SECONDS_TO_DECOMPOSE)
        decomposed = [case for case in drawn if case.subject == "factors"]
        self.assertGreater(max(case.full_rank for case in decomposed), 900)
        self.assertTrue(all(case.rank <= max(1, case.full_rank / 4) for case in decomposed))

    def test_k_means_has_room_for_each_centre(self) -> None:
        case = cases.Case.parse("sets eigen k_means 68x15 n53 float overlapping")
        self.assertEqual(native.result_shapes(case), [(2, 68, 15)])

    def test_a_name_that_no_row_can_have_is_refused(self) -> None:
        for name in (
            "geometry eigen log 8x8 n1 float far",
            "geometry eigen log 8x2 n5 float far",
            "geometry eigen log 8x2 n1 float steep",
            "geometry eigen norm 8x2 n1 float random",
            "pooling batched forward 8x2 n1 float flat",
        ):
            with self.assertRaisesRegex(ValueError, "no row"):
                cases.Case.parse(name)

    def test_the_summary_joins_the_seeds_of_an_instruction_set(self) -> None:
        def sweep(instruction_set: str, *ratios: float) -> Sweep:
            name = "geometry eigen log 8x2 n1 float far"
            rows = [Outcome(name, "Eigen", ratio, 1, ratio, 0, 0) for ratio in ratios]
            return Sweep("A machine", instruction_set, [0], rows)

        joined, _ = merged([sweep("avx2", 16, 1), sweep("avx512", 0.1), sweep("avx2", 0.5)])
        [summary] = joined.groups().values()
        self.assertAlmostEqual(summary.geometric_mean, 2)
        self.assertEqual((summary.worst.ratio, summary.slower), (0.5, 1))
