"""The compiled networks that run a ConditionalCnn's passes, and their place in autograd."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.utils.dlpack import to_dlpack

from ccnn import _native
from ccnn._native.threads import on_threads
from ccnn._torch.eager import refuse_second_derivative

MOST_IDLE = 3  # Enough for a loss on triplets.


@dataclass
class State:
    """A module's tensors, in the order of python/src/network.hpp."""

    values: list[Tensor]
    """Contiguous, and of the type that the pass computes in."""
    learns: list[bool]
    """Otherwise the value is a statistic, and a copy."""
    switches: list[bool]


class Engine:
    """One network, which holds one pass at a time."""

    def __init__(self, architecture: str, dtype: torch.dtype, threads: int, seed: int = 0) -> None:
        models = _native.models()
        kind = models.Network64 if dtype == torch.float64 else models.Network32
        self.dtype, self.threads = dtype, threads
        self._network = on_threads(lambda count: kind(architecture, count, seed), threads)

    def call(self, method: str, *arguments: Any) -> Any:
        function, given = getattr(self._network, method), _capsules(arguments)
        return on_threads(lambda _: function(*given), self.threads)


def _capsules(given: Any) -> Any:
    if isinstance(given, list | tuple):
        return [*map(_capsules, given)]
    return to_dlpack(given) if torch.is_tensor(given) else given


class Engines:
    """Keeps idle ones, with their memory. A pass that starts before another's end gets its own."""

    def __init__(self, architecture: str) -> None:
        self.architecture = architecture
        self._idle: list[Engine] = []

    def __reduce__(self) -> tuple[Any, ...]:
        return Engines, (self.architecture,)

    @contextmanager
    def lent(self, state: State, threads: int) -> Iterator[Engine]:
        """With the state in it."""
        dtype = state.values[0].dtype
        try:
            engine = self._idle.pop()
        except IndexError:
            engine = None
        if engine is None or (engine.dtype, engine.threads) != (dtype, threads):
            engine = Engine(self.architecture, dtype, threads)
        engine.call("take", state.values, state.switches)
        try:
            yield engine
        finally:
            if len(self._idle) < MOST_IDLE:
                self._idle.append(engine)


@dataclass
class Pass:
    engines: Engines
    state: State
    threads: int
    classes: int
    step: int | None = None
    """It keys the noise of a pass that is learning."""
    statistics: Sequence[Tensor] = ()
    """The module's buffers, which the backward pass of such a one moves, or none."""

    def forward(self, engine: Engine, images: Tensor, for_backward: bool) -> Tensor:
        logits = images.new_empty((len(images), self.classes))
        engine.call("forward", images, logits, for_backward, self.step is not None, self.step or 0)
        return logits

    def differentiated(self, images: Tensor) -> Generator[Any, Any, None]:
        """Yields the logits, is sent their gradient, and yields the gradients.

        It has an engine in between, and gives that back also if the graph is dropped.
        """
        with self.engines.lent(self.state, self.threads) as engine:
            of_logits, (for_images, *wanted) = yield self.forward(engine, images, True)
            of_images = images.new_empty(images.shape) if for_images else None
            of_values = [
                torch.empty_like(value) if is_wanted else None
                for value, is_wanted in zip(self.state.values, wanted, strict=True)
            ]
            self._renew_statistics(engine)
            engine.call("backward", of_logits.contiguous(), of_values, of_images)
            self._move_statistics(engine)
        yield of_images, *of_values

    def _renew_statistics(self, engine: Engine) -> None:
        """Another pass may have moved them since this one's forward pass."""
        if self.statistics:
            latest = (one.to(engine.dtype).contiguous() for one in self.statistics)
            values = [None if learns else next(latest) for learns in self.state.learns]
            engine.call("take", values, self.state.switches)

    def _move_statistics(self, engine: Engine) -> None:
        if not self.statistics:
            return
        pairs = zip(self.state.values, self.state.learns, strict=True)
        moved = [None if learns else torch.empty_like(value) for value, learns in pairs]
        engine.call("give", moved)
        for buffer, value in zip(self.statistics, filter(torch.is_tensor, moved), strict=True):
            buffer.copy_(value)
        self.statistics = ()


class UnderAutograd(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, given: Pass, images: Tensor, *values: Tensor) -> Any:
        ctx.save_for_backward(images, *values)  # Autograd then notices if one is changed.
        ctx.given, ctx.waiting = given, given.differentiated(images)
        return next(ctx.waiting)

    @staticmethod
    def backward(ctx: Any, of_logits: Tensor) -> Any:
        if torch.is_grad_enabled():
            refuse_second_derivative("ConditionalCnn")
        images = ctx.saved_tensors[0]
        waiting, ctx.waiting = ctx.waiting, None
        if waiting is None:  # The graph was retained.
            next(waiting := ctx.given.differentiated(images))
        return None, *waiting.send((of_logits, ctx.needs_input_grad[1:]))
