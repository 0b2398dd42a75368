"""What ccnn and a peer have in common: a step that can be repeated and timed."""

import time
from collections.abc import Callable
from typing import Any

# Given a number of repeats, it returns the seconds for each, and the last one's array or arrays.
Step = Callable[[int], tuple[float, Any]]


def timed(function: Callable[..., Any], *arguments: Any) -> Step:
    def step(repeats: int) -> tuple[float, Any]:
        start = time.perf_counter()
        for _ in range(repeats):
            result = function(*arguments)
        return (time.perf_counter() - start) / repeats, result

    return step
