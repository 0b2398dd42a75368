"""Brings the geometry's arguments to the compiled code, and its results back."""

import sys
from typing import Any

import numpy as np

from ccnn._arguments import as_numpy, as_real, described, is_tensor
from ccnn._lists import differ_in_shape
from ccnn._native import mathematics
from ccnn._native.threads import on_threads


def matrices(operation: str, *given: Any) -> list[Any]:
    """The arguments in one kind and precision, each (..., c, k).

    They have the same c, and unless the operation measures angles or distances, the same k.
    """
    arrays = [as_real(operation, one) for one in given]
    same = slice(-2, -1 if "distance" in operation or "angles" in operation else None)
    if any(one.ndim < 2 or one.shape[same] != arrays[0].shape[same] for one in arrays):
        shapes = " and ".join(map(described, arrays))
        size = "c" if same.stop else "size"
        raise ValueError(f"{operation}: it takes matrices (..., c, k) of one {size}, not {shapes}")
    tensors = [one for one in arrays if is_tensor(one)]
    if not tensors:
        return [one.astype(np.result_type(*arrays), copy=False) for one in arrays]
    torch = sys.modules["torch"]
    device = tensors[0].device
    arrays = [one if is_tensor(one) else torch.tensor(one.copy(), device=device) for one in arrays]
    dtype = torch.promote_types(arrays[0].dtype, arrays[-1].dtype)
    return [one.to(dtype) for one in arrays]


def broadcast(operation: str, *given: Any) -> list[Any]:
    """The same, and with the same axes before the matrices."""
    arrays = matrices(operation, *given)
    library = sys.modules["torch"] if is_tensor(arrays[0]) else np
    try:
        batch = library.broadcast_shapes(*(one.shape[:-2] for one in arrays))
        return [library.broadcast_to(one, (*batch, *one.shape[-2:])) for one in arrays]
    except (RuntimeError, ValueError):
        shapes = " and ".join(map(described, arrays))
        raise ValueError(f"{operation}: the batches {shapes} do not broadcast") from None


def batches(operation: str, *given: Any) -> list[Any]:
    """As matrices(), but each is (n, c, k), with an n of its own."""
    for one in given:
        if isinstance(one, list | tuple) and (not one or differ_in_shape(one)):
            cause = "differ in shape" if one else "is empty"
            raise ValueError(
                f"{operation}: the {'listed bases' if one else 'list of bases'} {cause}"
            )
    arrays = matrices(operation, *given)
    for one in arrays:
        if one.ndim != 3:
            raise ValueError(f"{operation}: it takes bases (n, c, k), not {described(one)}")
    return arrays


def needs_pytorch(given: Any) -> bool:
    """Whether it is, or lists, a tensor that has a gradient, is not plain or is not on the CPU."""
    if isinstance(given, list | tuple):
        return any(map(needs_pytorch, given))
    if not is_tensor(given):
        return False
    from ccnn._torch.eager import as_plain_arrays

    return not as_plain_arrays((given,), not sys.modules["torch"].is_grad_enabled())


def refuse_gradients(operation: str, *arrays: Any) -> None:
    """A result that only looked like a function of its arguments would train or trace wrongly."""
    if not is_tensor(arrays[0]):
        return
    from ccnn._torch.eager import refuse_tangents

    torch = sys.modules["torch"]
    refuse_tangents(operation, arrays)
    if torch.jit.is_tracing():
        raise RuntimeError(f"{operation} cannot be traced; projection_mean() can")
    if torch.is_grad_enabled() and any(one.requires_grad for one in arrays):
        raise RuntimeError(
            f"{operation} has no derivative; detach() its arguments, call it under "
            "torch.no_grad(), or take projection_mean(), which has one"
        )


def compute(name: str, *arrays: Any, options: tuple[Any, ...] = ()) -> Any:
    """The result of a compiled function, of the arrays' kind and on their device."""
    torch = sys.modules["torch"] if is_tensor(arrays[0]) else None
    threads = torch.get_num_threads() if torch else 0
    result = on_threads(getattr(mathematics, name), threads, *map(as_numpy, arrays), *options)
    return torch.from_numpy(result).to(arrays[0].device) if torch else result


def compute_as_given(
    name: str, given: tuple[Any, ...], options: tuple[Any, ...] = (), threads: int = 0
) -> Any:
    """The same in a few microseconds, or None unless the arguments need nothing done to them."""
    first = given[0]
    if type(first) is type(given[-1]) is np.ndarray:
        return on_threads(getattr(mathematics, name), threads, *given, *options)
    if not is_tensor(first):
        return None
    import ccnn._torch.eager  # This form takes a tenth of the time of `from`.

    return ccnn._torch.eager.compute_as_given(name, given, options, threads)
