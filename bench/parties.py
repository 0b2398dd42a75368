"""The processes that are timed, one for each form of a work and each thread count.

A party reads a count from its input, takes that many steps, and prints their seconds and the bytes
of its workspace. Between trials it is stopped by a signal, so none of its threads can spin or read
ahead while another party is timed.
"""

import ctypes
import os
import signal
import sys
import time
import traceback
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

import torch
from safetensors.torch import save_file

from rows import Form, Inputs, Job, Script

PR_SET_PDEATHSIG = 1
SHORT_STEP_SECONDS = 0.01


class PartyError(RuntimeError):
    pass


def serve(script: Script, inputs: Inputs, threads: int, record: Path) -> None:
    torch.set_num_threads(threads)
    ready = script.prepare(inputs)
    if ready.result is not None:
        save_file({"result": ready.result.detach().contiguous()}, record)
    for line in os.fdopen(0):
        start = time.perf_counter()
        for _ in range(int(line)):
            ready.step()
        os.write(1, f"{time.perf_counter() - start} 0\n".encode())


def become(form: Form, worker: Path, inputs: Inputs, threads: int, record: Path) -> NoReturn:
    """Runs in the forked process."""
    try:
        # A stopped process would otherwise outlive a benchmark that is killed.
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, int(signal.SIGKILL))
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        if isinstance(form, Job):
            program = form.program or worker
            settings = {**form.settings, "given": inputs.given_file, "record": record}
            words = [f"{name}={value}" for name, value in settings.items()]
            os.execve(
                program, [str(program), *words], os.environ | {"OMP_NUM_THREADS": str(threads)}
            )
        sys.stdout = sys.stderr
        serve(form, inputs, threads, record)
    except Exception as error:
        print(traceback.format_exception_only(error)[-1][:500], file=sys.stderr, flush=True)
    finally:
        os._exit(1)


class Party:
    """It sets itself up in the background, on any core, until settle() is called."""

    def __init__(self, form: Form, worker: Path, inputs: Inputs, threads: int, record: Path):
        self.form, self.threads, self.record = form, threads, record
        self.step_seconds = 0.0
        self.workspace_bytes = 0
        self.inherited_bytes = 0 if isinstance(form, Job) else status_bytes("self", "RssAnon")
        (their_input, self.requests), (answers, their_output) = os.pipe(), os.pipe()
        self.pid = os.fork()
        if self.pid == 0:
            os.dup2(their_input, 0)
            os.dup2(their_output, 1)
            become(form, worker, inputs, threads, record)
        os.close(their_input)
        os.close(their_output)
        self.answers = os.fdopen(answers)

    def close(self) -> None:
        if not self.answers.closed:
            os.kill(self.pid, signal.SIGKILL)
            os.waitpid(self.pid, 0)
            os.close(self.requests)
            self.answers.close()

    def run(self, steps: int) -> float:
        os.kill(self.pid, signal.SIGCONT)
        with suppress(BrokenPipeError):
            os.write(self.requests, f"{steps}\n".encode())
        answer = self.answers.readline().split()
        if not answer:
            name = self.form.name or "ccnn's worker"
            raise PartyError(f"{name} ended early; if it gave no reason above, memory ran out")
        os.kill(self.pid, signal.SIGSTOP)
        self.workspace_bytes = int(answer[1])
        return float(answer[0])

    def settle(self) -> None:
        """Waits until it is set up, and confines it to the first `threads` cores. So parties share
        their cores' speed, and gain nothing from helper threads."""
        self.run(0)
        cores = sorted(os.sched_getaffinity(0))[: self.threads]
        for thread in Path(f"/proc/{self.pid}/task").iterdir():
            with suppress(ProcessLookupError):
                os.sched_setaffinity(int(thread.name), cores)

    def trial(self, seconds: float) -> float:
        """Steps for about so long, and at least once. Gives the time for one unit of work."""
        if self.step_seconds < SHORT_STEP_SECONDS:
            first = self.run(1)  # Refills the caches, which the other party has used.
            if not self.step_seconds and first > seconds:
                self.step_seconds = first
                return first / self.form.units
            self.step_seconds = self.step_seconds or first
        steps = max(1, round(seconds / self.step_seconds))
        self.step_seconds = self.run(steps) / steps
        return self.step_seconds / self.form.units

    def peak_bytes(self) -> int:
        """The most resident memory, less the code and what Python held before the work began."""
        peak, code = (status_bytes(self.pid, field) for field in ("VmHWM", "RssFile"))
        return peak - code - self.inherited_bytes


def status_bytes(process: int | str, field: str) -> int:
    lines = Path(f"/proc/{process}/status").read_text().splitlines()
    return 1024 * int(dict(line.split(":", 1) for line in lines)[field].split()[0])
