"""Pooling under autograd alone, which is also all that a PyTorch before 2.7 gets.

A pass leaves the processor's caches cold, and then the way through a registered operator costs a
tenth of a small batch's time. So it is taken only when some part of PyTorch has to see the call.
"""

from collections.abc import Sequence
from typing import Any, NoReturn

import numpy as np
import torch
from torch import Tensor

from ccnn._native import mathematics
from ccnn._native.threads import on_threads
from ccnn._torch.kernels import gradient_of_maps, run, unwritten_outputs

HAS_EVERY_RULE = hasattr(getattr(torch, "library", None), "register_autocast")

PLAIN_TYPES = {Tensor, torch.nn.Parameter}
_HARMLESS_KEYS = (
    "CPU CUDA AutogradCPU AutogradCUDA AutocastCPU AutocastCUDA ADInplaceOrView BackendSelect"
)

try:
    _keys_of, _keys_of_thread = torch._C._dispatch_keys, torch._C._dispatch_tls_local_include_set
    _other_keys = -1
    for _key in _HARMLESS_KEYS.split():
        _other_keys &= ~torch._C.DispatchKeySet(getattr(torch._C.DispatchKey, _key)).raw_repr()
except AttributeError:  # PyTorch does not promise these. Without them, the operator does it all.
    _other_keys = 0


def is_plain(tensor: Tensor) -> bool:
    """Whether the dispatcher would have nothing to do but autograd and the kernel.

    Every transform, tracer, mode and tensor without memory adds a key to one of these two sets.
    """
    return _is_thread_plain() and not (HAS_EVERY_RULE and _keys_of(tensor).raw_repr() & _other_keys)


def is_autocasting() -> bool:
    return bool(torch._C._is_any_autocast_enabled())


def _is_thread_plain() -> bool:
    if not HAS_EVERY_RULE:
        return not torch.jit.is_tracing()
    if torch.compiler.is_dynamo_compiling() or not _other_keys:
        return False
    return not _keys_of_thread().raw_repr() & _other_keys


def as_plain_arrays(given: Sequence[Any], detached: bool) -> list[Any]:
    """Arrays that share the memory of plain tensors on the CPU, or none if any is not one.

    Unless they are to be `detached`, none may need a gradient. None stays None. Under autocast
    there are none, because overflow.py has to see the call.
    """
    if not _is_thread_plain() or torch.autograd.forward_ad._current_level >= 0 or is_autocasting():
        return []
    detaches = torch.is_grad_enabled()  # Otherwise numpy() asks for none.
    arrays: list[Any] = []
    for one in given:
        if one is None:
            arrays.append(None)
            continue
        if type(one) not in PLAIN_TYPES or (not detached and one.requires_grad):
            return []
        try:
            arrays.append((one.detach() if detaches and one.requires_grad else one).numpy())
        except (RuntimeError, TypeError):  # It has no memory on the CPU, or no type that NumPy has.
            return []
    return arrays


def compute_as_given(
    name: str, given: tuple[Any, ...], options: tuple[Any, ...], threads: int
) -> Tensor | None:
    """A compiled function of plain tensors that need no gradient, or None."""
    if not (arrays := as_plain_arrays(given, not torch.is_grad_enabled())):
        return None
    function = getattr(mathematics, name)
    result = on_threads(function, threads or torch.get_num_threads(), *arrays, *options)
    return None if result is None else torch.from_numpy(np.asarray(result))


def pool(maps: Tensor, rank: int, solver: str, threads: int, in_full: bool) -> Any:
    """The bases, or in full the bases, the singular values and the statuses."""
    if is_plain(maps):
        return Pool.apply(maps, rank, solver, threads, in_full)
    from ccnn._torch import pooling

    bases, _, values, status = pooling.pool(maps, rank, solver, threads)
    return (bases, values, status) if in_full else bases


class Pool(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, maps: Tensor, rank: int, solver: str, threads: int, in_full: bool) -> Any:
        bases, state, *rest = unwritten_outputs(maps, rank, solver, in_full)
        run("pool", solver, threads, maps, bases, state, *rest)
        ctx.save_for_backward(maps, bases, state)
        ctx.options = solver, threads
        return (bases, *rest) if in_full else bases

    @staticmethod
    def backward(ctx: Any, of_bases: Tensor, of_values: Tensor | None = None, *_: Any) -> Any:
        arguments: Any = (*ctx.saved_tensors, of_bases, of_values, *ctx.options)
        are_plain = is_plain(of_bases) and (of_values is None or is_plain(of_values))
        if are_plain and not torch.is_grad_enabled():
            refuse_tangents("grassmann_pool", arguments)
            return gradient_of_maps(*arguments), None, None, None, None
        if not HAS_EVERY_RULE:
            refuse_second_derivative("grassmann_pool")
        from ccnn._torch import pooling

        return pooling.pool_backward(*arguments), None, None, None, None

    @staticmethod
    def jvp(ctx: Any, *tangents: Any) -> NoReturn:
        refuse_forward_mode("grassmann_pool")


def refuse_second_derivative(name: str) -> NoReturn:
    raise RuntimeError(f"{name} has no second derivative")


def refuse_tangents(name: str, arguments: Any) -> None:
    """PyTorch would drop them in silence."""
    forward_ad = torch.autograd.forward_ad
    if forward_ad._current_level >= 0:
        for argument in filter(torch.is_tensor, arguments):
            if forward_ad.unpack_dual(argument).tangent is not None:
                refuse_forward_mode(name)


def refuse_forward_mode(name: str) -> NoReturn:
    raise NotImplementedError(
        f"{name} has no forward-mode derivative; use backward(), grad, vjp or jacrev"
    )
