"""What the functions for NumPy's arrays and PyTorch's tensors have in common."""

import math
import operator
import sys
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Array = TypeVar("Array")
MOST_THREADS = 1024


def is_tensor(x: object) -> bool:
    """It does not import PyTorch, which NumPy's users need not have."""
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(x, torch.Tensor)


def described(x: object) -> str:
    return str(tuple(x.shape)) if hasattr(x, "shape") else f"a {type(x).__name__}"


def checked_threads(threads: int | None) -> int:
    """0 stands for the default."""
    if threads is not None and not 0 < threads <= MOST_THREADS:
        raise ValueError(f"threads must be None, or from 1 to {MOST_THREADS}, not {threads}")
    return 0 if threads is None else operator.index(threads)


def checked_choice(what: str, given: str, choices: tuple[str, ...]) -> int:
    """Its place among the choices."""
    if given not in choices:
        raise ValueError(f"the {what} must be one of {', '.join(choices)}, not {given!r}")
    return choices.index(given)


def as_maps(operation: str, x: Any, channels_last: bool) -> Any:
    """(n, c, hw), without a copy if the positions lie evenly in memory."""
    if not (isinstance(x, np.ndarray) or is_tensor(x)) or x.ndim not in (3, 4):
        wanted = "(n, h, w, c) or (n, hw, c)" if channels_last else "(n, c, h, w) or (n, c, hw)"
        raise ValueError(f"{operation}: x must be {wanted}, not {described(x)}")
    if x.ndim == 4 and channels_last:
        x = x.reshape(x.shape[0], x.shape[1] * x.shape[2], x.shape[3])
    elif x.ndim == 4:
        x = x.reshape(x.shape[0], x.shape[1], x.shape[2] * x.shape[3])
    return x.swapaxes(1, 2) if channels_last else x


def widened(operation: str, x: Any) -> Any:
    """In float64 if it is so, and in float32 if it is in a shorter floating-point type."""
    if isinstance(x, np.ndarray) and x.dtype.kind == "f" and x.itemsize <= 8:
        return np.require(x, np.float64 if x.itemsize == 8 else np.float32, "A")
    if is_tensor(x) and x.is_floating_point():
        return x if x.element_size() >= 4 else x.float()
    raise TypeError(f"{operation}: the input is {x.dtype}; convert it to float32 or float64")


def short_rounding(given: Any) -> float:
    """The precision of a floating-point type shorter than float32, or 0."""
    if is_tensor(given) and given.is_floating_point() and given.element_size() < 4:
        return float(sys.modules["torch"].finfo(given.dtype).eps)
    return 2**-10 if isinstance(given, np.ndarray) and given.dtype == np.float16 else 0


def as_numpy(x: Any) -> NDArray[Any]:
    """Without any gradient, and on the host."""
    if not is_tensor(x):
        return np.asarray(x)
    tensor = x.detach().cpu()
    return np.asarray(widened("", tensor) if tensor.is_floating_point() else tensor)


def flattened(x: Any) -> Any:
    """Matrices (..., c, k) as (n, c, k)."""
    return x.reshape(math.prod(x.shape[:-2]), *x.shape[-2:])


def as_real(operation: str, given: Any) -> Any:
    """As widened(), of anything like an array. Integers become float64."""
    if is_tensor(given):
        is_whole = not (given.is_floating_point() or given.is_complex())
        return given.double() if is_whole else widened(operation, given)
    if isinstance(given, list | tuple) and any(map(is_tensor, given)):
        return as_real(operation, sys.modules["torch"].stack(list(given)))
    array = np.asarray(given)
    return array.astype(np.float64) if array.dtype.kind in "biu" else widened(operation, array)
