"""Measures one row: checks the peers' results, finds each one's best form, and takes turns."""

import math
import random
import sys
from collections.abc import Iterable
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from safetensors.numpy import load_file
from safetensors.torch import save_file

from intervals import LEAST_ROUNDS, take_turns
from parties import Party, PartyError
from results import Duel, Outcome, RowResult
from rows import Form, Inputs, Job, Peer, Result, Row, Script

TRIAL_SECONDS = 0.02
WARMING_TRIALS = 2
HEATS = 3
OUT_OF_THE_RUNNING = 2  # A form that takes this multiple of the best time gets no further heat.


@dataclass
class Rules:
    worker: Path
    threads: int
    seconds: float  # For each ratio.


def result_of(party: Party) -> Result:
    return np.asarray(load_file(party.record)["result"], np.float32)


def fastest(parties: list[Party]) -> Party:
    """These trials only choose. The winner is timed afresh, so that its luck here is not kept."""
    best = dict.fromkeys(parties, math.inf)
    for _ in range(HEATS):
        if len(best) == 1:
            break
        for party in best:
            best[party] = min(best[party], party.trial(TRIAL_SECONDS))
        limit = OUT_OF_THE_RUNNING * min(best.values())
        best = {party: time for party, time in best.items() if time <= limit}
    return min(best, key=lambda party: best[party])


def duel(ours: Party, theirs: Party, seconds: float) -> Duel:
    for party in (ours, theirs):
        # A new process is slow for two trials, while it sizes them and copies its parent's pages.
        for _ in range(0 if party.step_seconds else WARMING_TRIALS):
            party.trial(TRIAL_SECONDS)
    # Trials of equal length are equally likely to meet a slow spell.
    length = max(TRIAL_SECONDS, ours.step_seconds, theirs.step_seconds)
    rounds = max(LEAST_ROUNDS, round(seconds / (2 * length)))
    return Duel(
        *take_turns(
            lambda: ours.trial(length), lambda: theirs.trial(length), rounds, random.Random()
        )
    )


class Contest(ExitStack):
    """On leaving it, its processes are ended and its files removed."""

    def __init__(self, row: Row, rules: Rules) -> None:
        super().__init__()
        self.row, self.rules = row, rules
        self.folder = Path(self.enter_context(TemporaryDirectory(prefix="ccnn-bench-")))
        self.started = 0
        given = row.give()
        save_file(given, self.folder / "given")
        self.judge = row.judge(given) if row.judge else None

    def start(self, form: Form, threads: int, twin: Party | None = None) -> Party:
        self.started += 1
        record = self.folder / f"record{self.started}"
        inputs = Inputs(self.folder / "given", twin.record if twin else record)
        return self.enter_context(closing(Party(form, self.rules.worker, inputs, threads, record)))

    def ready(self, job: Job, threads: int) -> Party:
        party = self.start(job, threads)
        party.settle()
        return party

    def survivors(self, peer: Peer, parties: Iterable[Party]) -> list[Party]:
        """Some forms, such as torch.compile, do not work everywhere."""
        alive = []
        for party in parties:
            try:
                party.settle()
                alive.append(party)
            except PartyError as error:
                print(f"warning: {peer.name} goes without one form: {error}", file=sys.stderr)
        if not alive:
            raise PartyError(f"no form of {peer.name} ran")
        return alive

    def outcome(self, peer: Peer, party: Party, twin: Party, threads: int) -> Outcome:
        form = party.form.name
        if party.threads < threads:
            form = ", ".join(filter(None, [form, "on one thread"]))
        outcome = Outcome(peer.name, form, peer.role, threads, bytes=party.workspace_bytes)
        if self.judge:
            outcome.error = self.judge(result_of(party))
        elif peer.same_result:
            found, expected = result_of(party).ravel(), result_of(twin).ravel()
            error = float(np.linalg.norm(found - expected) / np.linalg.norm(expected))
            outcome.error = error if math.isfinite(error) else None  # JSON has no NaN.
            outcome.agrees = error <= self.row.tolerance
        return outcome

    def time(self) -> RowResult:
        row = self.row
        counts = sorted({1, self.rules.threads if row.threaded else 1})
        seconds = self.rules.seconds * row.patience
        ours = {threads: self.ready(row.ours, threads) for threads in counts}
        result = RowResult(row.section, row.name, row.axes)
        for peer in row.peers:
            twin = self.ready(peer.twin, 1) if peer.twin else ours[1]
            started = [
                self.start(form, threads, twin)
                for threads in counts
                for form in peer.forms
                if threads > 1 or not (isinstance(form, Script) and form.needs_threads)
            ]
            parties = self.survivors(peer, started)
            winner: list[Party] = []
            for threads in counts:
                # More threads slow some peers, and those keep their time on one.
                winner = [fastest([p for p in parties if p.threads == threads] + winner)]
                turns = duel(ours[threads], winner[0], seconds)
                result.outcomes.append(self.outcome(peer, winner[0], twin, threads))
                result.outcomes[-1].duel = turns
            for party in parties:
                party.close()
        if len(counts) > 1:
            result.scaling = duel(ours[counts[-1]], ours[1], seconds)
        result.error = self.judge(result_of(ours[1])) if self.judge else None
        result.bytes = ours[1].workspace_bytes
        return result

    def weigh(self) -> RowResult:
        """One party at a time takes two steps; the second has the optimiser's state in memory."""

        def peak(party: Party) -> int:
            with closing(party):
                party.run(1)
                return party.peak_bytes()

        threads = self.rules.threads
        ours = self.start(self.row.ours, threads)
        result = RowResult(self.row.section, self.row.name, self.row.axes, bytes=peak(ours))
        for peer in self.row.peers:
            peaks = {}
            for form in peer.forms:
                party = self.start(form, threads, ours)
                peaks[party] = peak(party)
            least = min(peaks, key=peaks.__getitem__)
            result.outcomes.append(self.outcome(peer, least, ours, threads))
            result.outcomes[-1].bytes = peaks[least]
        return result


def measure(row: Row, rules: Rules) -> RowResult:
    with Contest(row, rules) as contest:
        return contest.weigh() if row.section == "memory" else contest.time()
