"""The benchmark's statistics, on a simulated machine."""

import math
import random
import sys
import unittest
from functools import partial

from programs.harness import REPOSITORY

sys.path.append(str(REPOSITORY / "bench"))
from intervals import Estimate, ratio, take_turns  # noqa: E402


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
