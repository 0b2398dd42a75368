"""Optimisers that keep each ccnn.nn.ManifoldParameter on its manifold.

They are torch.optim optimisers, and give every other weight the step that torch.optim would. So
one of them trains a whole model. Weight decay leaves the manifolds alone, where all points have
one norm. A gradient there that holds NaN or infinity raises a ValueError before anything changes.
"""

import math
from collections.abc import Callable
from typing import Any, get_args

import torch
from torch import Tensor
from torch.optim.adam import adam
from torch.optim.optimizer import ParamsT
from torch.optim.sgd import sgd
from torch.utils.dlpack import to_dlpack

from ccnn._torch.kernels import on_device
from ccnn.geometry import Manifold
from ccnn.nn import ManifoldParameter

__all__ = ["RiemannianAdam", "RiemannianSGD"]

_MANIFOLDS = get_args(Manifold)
Group = dict[str, Any]


class _Riemannian(torch.optim.Optimizer):
    def add_param_group(self, param_group: Group) -> None:
        options = {**self.defaults, **param_group}
        for name in ("lr", "eps", "weight_decay"):
            if name in options and not 0 <= options[name] < math.inf:
                raise ValueError(f"{type(self).__name__}: {name} cannot be {options[name]}")
        for name in ("momentum", "betas"):
            if name in options and not all(0 <= x < 1 for x in _as_tuple(options[name])):
                raise ValueError(
                    f"{type(self).__name__}: {name} must be from 0 to under 1, not {options[name]}"
                )
        for name in ("maximize", "nesterov", "dampening", "amsgrad"):
            if options.get(name):
                raise ValueError(f"{type(self).__name__} does not have the option {name}")
        super().add_param_group(param_group)

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """As PyTorch's, except that the moments on a manifold stay in float32 at least."""
        super().load_state_dict(state_dict)
        for group, saved in zip(self.param_groups, state_dict["param_groups"], strict=True):
            for one, key in zip(group["params"], saved["params"], strict=True):
                if isinstance(one, ManifoldParameter) and one.element_size() < 4:
                    for name, value in state_dict["state"].get(key, {}).items():
                        if torch.is_tensor(value):
                            self.state[one][name] = value.to(one.device, torch.float32, copy=True)

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """Moves each parameter that has a gradient, and returns what any closure does."""
        loss = None
        if closure is not None:
            with torch.enable_grad():
                loss = closure()
        with torch.no_grad():
            self._step()
        return loss

    @torch.compiler.disable
    def _step(self) -> None:
        for group, points, weights in [self._checked(group) for group in self.param_groups]:
            for point in points:
                self._step_on_manifold(group, point)
            if weights:
                self._step_weights(group, weights)

    def _checked(self, group: Group) -> tuple[Group, list[ManifoldParameter], list[Tensor]]:
        points, weights = [], []
        for place, one in enumerate(group["params"]):
            if (gradient := one.grad) is None:
                continue
            if gradient.is_sparse:
                raise RuntimeError(f"{type(self).__name__} takes no sparse gradients")
            if not isinstance(one, ManifoldParameter):
                weights.append(one)
            elif math.isfinite(gradient.sum()) or gradient.isfinite().all():
                points.append(one)
            else:
                raise ValueError(
                    f"{type(self).__name__}: the gradient of its group's parameter {place}, "
                    f"{tuple(one.shape)}, holds NaN or infinity; no weight was changed"
                )
        return group, points, weights

    def _update(self, point: ManifoldParameter, moments: tuple[str, ...], *options: float) -> None:
        """Calls update() of python/src/bind_tensor_geometry.hpp, in float32 at least."""
        state, values = self.state[point], _dense(point)
        for name in moments:
            state[name] = _dense(state[name]) if name in state else torch.zeros_like(values)
        tensors = [values, _dense(point.grad), *map(state.get, moments)]
        if values.ndim > 3:
            tensors = [one.flatten(0, -3) for one in tensors]
        capsules = [*map(to_dlpack, tensors), None][:4]
        on_device("update", values, 0, _MANIFOLDS.index(point.geometry), *capsules, *options)
        if values is point:
            torch.autograd.graph.increment_version(point)
        else:
            point.copy_(values)

    def _step_on_manifold(self, group: Group, point: ManifoldParameter) -> None:
        raise NotImplementedError

    def _step_weights(self, group: Group, weights: list[Tensor]) -> None:
        raise NotImplementedError


class RiemannianSGD(_Riemannian):
    """Gradient descent with momentum, as torch.optim.SGD.

    On a manifold the velocity is projected onto the tangent space, and the step retracted by QR.
    """

    def __init__(
        self, params: ParamsT, lr: float = 1e-3, momentum: float = 0, *, weight_decay: float = 0
    ) -> None:
        super().__init__(params, {"lr": lr, "momentum": momentum, "weight_decay": weight_decay})

    def _step_on_manifold(self, group: Group, point: ManifoldParameter) -> None:
        self._update(point, ("momentum_buffer",), float(group["lr"]), group["momentum"])

    def _step_weights(self, group: Group, weights: list[Tensor]) -> None:
        velocities = [self.state[one].get("momentum_buffer") for one in weights]
        options = {name: group[name] for name in ("lr", "momentum", "weight_decay")}
        gradients: Any = [one.grad for one in weights]
        sgd(weights, gradients, velocities, dampening=0, nesterov=False, maximize=False, **options)
        for one, velocity in zip(weights, velocities, strict=True):
            self.state[one]["momentum_buffer"] = velocity


class RiemannianAdam(_Riemannian):
    """Adam, as torch.optim.Adam, or with `decoupled_weight_decay` as torch.optim.AdamW.

    On a manifold the moments are those of the Riemannian gradient, entry by entry. The step is
    projected onto the tangent space, and retracted by QR.
    """

    def __init__(
        self,
        params: ParamsT,
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        *,
        decoupled_weight_decay: bool = False,
    ) -> None:
        decay = {"weight_decay": weight_decay, "decoupled_weight_decay": decoupled_weight_decay}
        super().__init__(params, {"lr": lr, "betas": betas, "eps": eps, **decay})

    def _step_on_manifold(self, group: Group, point: ManifoldParameter) -> None:
        state = self.state[point]
        step = int(state.get("step", 0)) + 1
        beta1, beta2 = group["betas"]
        options = float(group["lr"]), float(beta1), float(beta2), group["eps"], step
        self._update(point, ("exp_avg", "exp_avg_sq"), *options)
        state["step"] = step

    def _step_weights(self, group: Group, weights: list[Tensor]) -> None:
        states = [self.state[one] for one in weights]
        for one, state in zip(weights, states, strict=True):
            if not state:
                state["step"] = torch.zeros((), dtype=torch.float32, device="cpu")
                state["exp_avg"], state["exp_avg_sq"] = torch.zeros_like(one), torch.zeros_like(one)
        means, squares, steps = (
            [state[name] for state in states] for name in ("exp_avg", "exp_avg_sq", "step")
        )
        gradients: Any = [one.grad for one in weights]
        adam(
            weights,
            gradients,
            means,
            squares,
            [],
            steps,
            has_complex=any(one.is_complex() for one in weights),
            amsgrad=False,
            maximize=False,
            beta1=group["betas"][0],
            beta2=group["betas"][1],
            **{
                name: group[name]
                for name in ("lr", "eps", "weight_decay", "decoupled_weight_decay")
            },
        )


def _dense(tensor: Any) -> Any:
    return (tensor if tensor.element_size() >= 4 else tensor.float()).contiguous()


def _as_tuple(given: Any) -> tuple[Any, ...]:
    return tuple(given) if isinstance(given, list | tuple) else (given,)
