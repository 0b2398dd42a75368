"""Ratios of times that a machine's drift does not move, and their confidence intervals."""

import random
import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from scipy.stats import binom

CONFIDENCE = 0.95
LEAST_ROUNDS = 6  # With fewer, even the least and the greatest value fall short of CONFIDENCE.
WIDE = 0.1

Trial = Callable[[], float]


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float
    high: float

    @property
    def is_wide(self) -> bool:
        return self.low < (1 - WIDE) * self.value or self.high > (1 + WIDE) * self.value

    def inverse(self) -> "Estimate":
        return Estimate(1 / self.value, 1 / self.high, 1 / self.low)


def take_turns(
    first: Trial, second: Trial, rounds: int, coin: random.Random
) -> tuple[list[float], list[float]]:
    """Each side's time in each round. A coin decides who starts a round, so that neither a trend
    nor a rhythm in the machine's speed favours one side."""
    firsts: list[float] = []
    seconds: list[float] = []
    for _ in range(rounds):
        for trial, times in coin.sample([(first, firsts), (second, seconds)], 2):
            times.append(trial())
    return firsts, seconds


def ratio(numerators: Sequence[float], denominators: Sequence[float]) -> Estimate:
    """The median of the rounds' ratios, and the sign test's interval for it, which assumes nothing
    about the shape of the noise."""
    ratios = sorted(a / b for a, b in zip(numerators, denominators, strict=True))
    if len(ratios) < LEAST_ROUNDS:
        raise ValueError(f"an interval needs {LEAST_ROUNDS} rounds, not {len(ratios)}")
    outside = int(binom.ppf((1 - CONFIDENCE) / 2, len(ratios), 0.5)) - 1
    return Estimate(statistics.median(ratios), ratios[outside], ratios[-1 - outside])
