"""A weight that ccnn.optim keeps on its manifold."""

import copy
from typing import Any, get_args

import torch
from torch import Tensor, nn

from ccnn._arguments import checked_choice, described
from ccnn._torch.eager import PLAIN_TYPES
from ccnn.geometry import Manifold, orthonormalised


class ManifoldParameter(nn.Parameter):
    """A parameter (..., c, k) whose columns the optimisers of ccnn.optim keep orthonormal.

    Any other optimiser treats it as an ordinary weight, and leaves the manifold.

    Args:
        tensor: Where it starts, after ccnn.geometry.orthonormalised(). The tensor is not changed.
        geometry: "stiefel" if the columns themselves matter, or "grassmann" if only their span.
        requires_grad: As for torch.nn.Parameter.
    """

    geometry: Manifold

    def __new__(
        cls, tensor: Tensor, geometry: Manifold = "stiefel", requires_grad: bool = True
    ) -> "ManifoldParameter":
        checked_choice("geometry", geometry, get_args(Manifold))
        if not (torch.is_tensor(tensor) and tensor.is_floating_point()):
            kind = tensor.dtype if torch.is_tensor(tensor) else type(tensor).__name__
            raise TypeError(f"ManifoldParameter: it takes a floating-point tensor, not {kind}")
        if tensor.ndim < 2 or not 0 < tensor.shape[-1] <= tensor.shape[-2]:
            raise ValueError(
                f"ManifoldParameter: it takes matrices (..., c, k) with 1 ≤ k ≤ c, not "
                f"{described(tensor)}; for orthonormal rows, keep the transpose"
            )
        start = orthonormalised(tensor.detach()).to(tensor.dtype)
        return _rebuilt(cls, start, requires_grad, {"geometry": geometry})  # type: ignore[no-any-return]

    def __deepcopy__(self, memo: dict[int, Any]) -> Any:
        if id(self) not in memo:
            attributes = copy.deepcopy(dict(vars(self)), memo)
            memo[id(self)] = _rebuilt(type(self), self.data.clone(), self.requires_grad, attributes)
        return memo[id(self)]

    def __reduce_ex__(self, protocol: Any) -> Any:
        return _rebuilt, (type(self), self.data, self.requires_grad, vars(self))

    def __repr__(self) -> str:
        return f"ManifoldParameter ({self.geometry}) containing:\n{self.data!r}"


def _rebuilt(kind: Any, data: Tensor, requires_grad: bool, attributes: dict[str, Any]) -> Any:
    """With exactly these values."""
    parameter = Tensor._make_subclass(kind, data, requires_grad)
    vars(parameter).update(attributes)
    return parameter


PLAIN_TYPES.add(ManifoldParameter)
