"""The layers of the head. They compute in float32 at least, also under autocast.

In a model that was cast to a shorter type, GrassmannPool and Projection give that type, which the
next layer needs. Logits stay in float32.
"""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from ccnn._arguments import as_maps, checked_choice, checked_threads, described, widened
from ccnn._pool import SOLVERS, Solver, grassmann_pool
from ccnn._torch.qr import q_of
from ccnn.nn._onnx import is_exporting, q_by_gram_schmidt


def without_autocast(x: Tensor) -> torch.autocast:
    return torch.autocast("cuda" if x.is_cuda else "cpu", enabled=False)


def maps_of(name: str, x: Tensor, channels: int, channels_last: bool) -> Tensor:
    """(n, channels, positions), in float32 or float64."""
    maps: Tensor = widened(name, as_maps(name, x, channels_last))
    if maps.shape[1] != channels:
        raise ValueError(
            f"{name}: it takes {channels} channels, on the {'last' if channels_last else 'second'} "
            f"axis, but x is {described(x)}; check `in_channels` and `channels_last`"
        )
    return maps


class GrassmannPool(nn.Module):
    """Feature maps to bases (n, c, rank). It takes the arguments of ccnn.grassmann_pool()."""

    _cast_to = torch.float32

    def __init__(
        self,
        rank: int,
        *,
        channels_last: bool = False,
        solver: Solver = "auto",
        threads: int | None = None,
    ) -> None:
        super().__init__()
        if rank < 1:
            raise ValueError(f"GrassmannPool: the rank must be positive, not {rank}")
        checked_choice("solver", solver, SOLVERS)
        checked_threads(threads)
        self.rank, self.channels_last = rank, channels_last
        self.solver, self.threads = solver, threads

    def forward(self, x: Tensor) -> Tensor:
        bases = grassmann_pool(
            x, self.rank, channels_last=self.channels_last, solver=self.solver, threads=self.threads
        )
        return bases.to(x.dtype) if torch.is_tensor(x) and x.dtype == self._cast_to else bases

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Any:
        """A cast reaches a module only by this way, and there is no weight to show it."""
        self._cast_to = fn(torch.empty(0, dtype=self._cast_to, device="cpu")).dtype
        return super()._apply(fn, recurse)

    def extra_repr(self) -> str:
        return f"rank={self.rank}, channels_last={self.channels_last}, solver={self.solver!r}"


class _Orthonormal(nn.Module):
    """A free `weight`, which is used through its QR factorisation. So any step keeps it valid.

    Its columns must be independent, so do not fill it with a constant.
    """

    def __init__(self, *shape: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.empty(shape))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Draws the weight anew, uniformly."""
        with torch.no_grad():
            self.weight.normal_().copy_(self.orthonormal_weight())

    def orthonormal_weight(self) -> Tensor:
        """What the layer computes with: the Q of `weight`, with R's diagonal positive."""
        return (q_by_gram_schmidt if is_exporting() else q_of)(widened("weight", self.weight))

    def set_weight(self, bases: Tensor) -> None:
        """Replaces the weight by orthonormal bases of its shape."""
        if bases.shape != self.weight.shape:
            raise ValueError(
                f"set_weight: the weight is {described(self.weight)}, not {described(bases)}"
            )
        if not isinstance(self.weight, nn.Parameter):
            raise TypeError(
                "set_weight: this weight is computed anew for each pass, so the value would be "
                "lost; set it, or call start_from(), before you prune or parametrise the layer"
            )
        with torch.no_grad():
            self.weight.copy_(bases)


class Projection(_Orthonormal):
    """Reduces the channels of feature maps by a learnt matrix with orthonormal columns.

    The output has the input's other axes. `weight` is (in_channels, out_channels).
    """

    def __init__(self, in_channels: int, out_channels: int, *, channels_last: bool = False) -> None:
        if not 0 < out_channels <= in_channels:
            raise ValueError(f"Projection: cannot reduce {in_channels} channels to {out_channels}")
        super().__init__(in_channels, out_channels)
        self.in_channels, self.out_channels = in_channels, out_channels
        self.channels_last = channels_last

    def forward(self, x: Tensor) -> Tensor:
        maps = maps_of("Projection", x, self.in_channels, self.channels_last)
        with without_autocast(x):
            basis = self.orthonormal_weight().to(maps.dtype)
            if self.channels_last:
                reduced = (maps.transpose(1, 2) @ basis).reshape(*x.shape[:-1], self.out_channels)
            else:
                reduced = torch.bmm(basis.t().expand(x.shape[0], -1, -1), maps)
                reduced = reduced.reshape(x.shape[0], self.out_channels, *x.shape[2:])
        return reduced.to(x.dtype) if x.dtype == self.weight.dtype else reduced

    def extra_repr(self) -> str:
        return f"{self.in_channels}, {self.out_channels}, channels_last={self.channels_last}"


class SubspaceClassifier(_Orthonormal):
    """Bases U (n, channels, rank) to logits (n, classes), by a learnt subspace W for each class.

    A logit is scale · ‖WᵀU‖². That norm lies in 0 … rank, which is too narrow for a softmax, so
    `scale` is by default 32 / rank. `weight` is (classes, channels, rank).
    """

    def __init__(
        self, channels: int, rank: int, num_classes: int, *, scale: float | None = None
    ) -> None:
        if not 0 < rank < channels:
            raise ValueError(
                f"the rank {rank} must be positive and under the {channels} channels, or all "
                "images get the same subspace"
            )
        if num_classes < 1:
            raise ValueError(f"the number of classes must be positive, not {num_classes}")
        if scale is not None and not 0 < scale < math.inf:
            raise ValueError(f"the scale must be positive, not {scale}")
        super().__init__(num_classes, channels, rank)
        self.channels, self.rank, self.num_classes = channels, rank, num_classes
        self.scale = 32 / rank if scale is None else scale

    def forward(self, bases: Tensor, *, as_projectors: bool = False) -> Tensor:
        """With `as_projectors`, it takes each UUᵀ (n, channels, channels) in place of U."""
        if as_projectors:  # ‖WᵀU‖² is the inner product of UUᵀ and WWᵀ.
            weight = self.orthonormal_weight().to(bases.dtype)
            return self.scale * bases.flatten(1) @ (weight @ weight.transpose(1, 2)).flatten(1).t()
        if bases.ndim != 3 or bases.shape[1:] != (self.channels, self.rank):
            raise ValueError(
                f"SubspaceClassifier: it takes bases (n, {self.channels}, {self.rank}), not "
                f"{described(bases)}"
            )
        bases = widened("SubspaceClassifier", bases)
        with without_autocast(bases):
            weight = self.orthonormal_weight().to(bases.dtype)
            cosines = torch.einsum("nck,mcl->nkml", bases, weight)
            return self.scale * cosines.square().sum((1, 3))

    def extra_repr(self) -> str:
        return f"{self.channels}, {self.rank}, {self.num_classes}, scale={self.scale:g}"
