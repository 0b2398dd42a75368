"""Finds a row's fastest valid peer, and times it in turns with ccnn."""

import math
import random
import statistics
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from scipy.sparse.linalg import ArpackError

from intervals import LEAST_ROUNDS, Trial, take_turns
from sweep import sides
from sweep.accuracy import check_of
from sweep.cases import Case
from sweep.inputs import inputs_of
from sweep.native import Library
from sweep.results import Outcome
from sweep.steps import Step

TRIAL_SECONDS = 0.003
DUEL_SECONDS = 0.08
LONG_SECONDS = 0.02  # In so long a step, cold caches do not count.
HOPELESS = 2  # Times the fastest form's first time.


@dataclass
class Entrant:
    name: str
    step: Step
    seconds: float
    error: float

    def trial(self) -> Trial:
        repeats = math.ceil(TRIAL_SECONDS / self.seconds)
        return lambda: self.step(repeats)[0]


class Referee:
    def __init__(self, seed: int, libraries: dict[str, Library]) -> None:
        self.seed, self.libraries = seed, libraries
        self.coin = random.Random(seed)
        self.warm: set[tuple[str, str, str]] = set()

    def enter(
        self, form: sides.Form, case: Case, inputs: list[Any], check: Callable[[Any], float]
    ) -> Entrant:
        step = form.step(case, inputs)
        seconds, result = step(1)
        error = check(result)
        use = (form.name, case.interface, case.function)  # Its first may load code.
        if seconds < LONG_SECONDS or use not in self.warm:
            seconds = min(seconds, step(1 if seconds > 1e-4 else 5)[0])
        self.warm.add(use)
        return Entrant(form.name, step, seconds, error)

    def fastest_peer(self, case: Case, inputs: list[Any], check: Callable[[Any], float]) -> Entrant:
        forms = sides.peers(case, self.libraries)
        entrants: list[Entrant] = []
        for tier in sorted({form.tier for form in forms}):
            for form in forms:
                with suppress(np.linalg.LinAlgError, torch.linalg.LinAlgError, ArpackError):
                    if form.tier == tier:
                        entrants.append(self.enter(form, case, inputs, check))
            if valid := [entrant for entrant in entrants if entrant.error <= 1]:
                break
        else:
            return min(entrants, key=lambda entrant: entrant.error)
        least = min(entrant.seconds for entrant in valid)
        hopeful = [entrant for entrant in valid if entrant.seconds < HOPELESS * least]
        if len(hopeful) > 1:
            for entrant in hopeful * 2:
                entrant.seconds = min(entrant.seconds, entrant.trial()())
        return min(hopeful, key=lambda entrant: entrant.seconds)

    def measure(self, case: Case) -> Outcome:
        inputs = inputs_of(case, self.seed)
        check = check_of(case, inputs)
        peer = self.fastest_peer(case, inputs, check)
        ccnn = self.enter(sides.ours(case, self.libraries), case, inputs, check)
        a_round = sum(max(TRIAL_SECONDS, side.seconds) for side in (ccnn, peer))
        least = LEAST_ROUNDS if a_round < 0.2 else 3 if a_round < 1 else 1
        rounds = max(least, int(DUEL_SECONDS / a_round))
        ours, theirs = take_turns(ccnn.trial(), peer.trial(), rounds, self.coin)
        ratio = statistics.median(b / a for a, b in zip(ours, theirs, strict=True))
        seconds = statistics.median(ours), statistics.median(theirs)
        return Outcome(case.name, peer.name, ratio, *seconds, ccnn.error, peer.error)
