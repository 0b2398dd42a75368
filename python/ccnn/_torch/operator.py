"""Makes a compiled function an operator that every part of PyTorch can see through."""

from collections.abc import Callable
from typing import Any

import torch

from ccnn._torch.eager import HAS_EVERY_RULE, refuse_tangents

Function = Callable[..., Any]

if not HAS_EVERY_RULE:
    raise ImportError(f"this part of ccnn needs PyTorch 2.7 or later, not {torch.__version__}")

# A kernel waits for its stream, to check its input, and a CUDA graph cannot capture that.
TAGS = tuple(
    getattr(torch.Tag, tag)
    for tag in ("pt2_compliant_tag", "cudagraph_unsafe")
    if hasattr(torch.Tag, tag)
)


def define(
    name: str,
    signature: str,
    *,
    kernel: Function,
    fake: Function,
    save: Function,
    backward: Function,
    vmap: Function,
) -> Function:
    """Registers ccnn::name, and returns the way to call it.

    `kernel` and `fake` take the operator's arguments. `save` and `backward` are as the
    setup_context() and backward() of a torch.autograd.Function. `vmap` takes the operator before
    what torch.library.register_vmap() passes.
    """
    qualified = f"ccnn::{name}"
    torch.library.define(qualified, signature, tags=TAGS)
    torch.library.impl(qualified, "default", torch.compiler.disable(kernel))
    torch.library.register_fake(qualified, fake)
    torch.library.register_autograd(qualified, backward, setup_context=save)
    operator = getattr(torch.ops.ccnn, name).default
    torch.library.register_vmap(qualified, lambda *arguments: vmap(operator, *arguments))
    for device in ("cpu", "cuda"):
        torch.library.register_autocast(qualified, device, torch.float32)

    class UnderTransforms(torch.autograd.Function):
        """torch.func does not take the rule of register_autograd(), but takes this."""

        generate_vmap_rule = True

        @staticmethod
        def forward(*arguments: Any) -> Any:
            return operator(*arguments)

        @staticmethod
        def setup_context(ctx: Any, inputs: Any, output: Any) -> None:
            save(ctx, inputs, output)

        @staticmethod
        def backward(ctx: Any, *gradients: Any) -> Any:
            return backward(ctx, *gradients)

    def under_transforms(*arguments: Any) -> Any:
        return UnderTransforms.apply(*arguments)

    torch.compiler.allow_in_graph(under_transforms)  # Traced line by line, it loses its vmap rule.

    def call(*arguments: Any) -> Any:
        refuse_tangents(qualified, arguments)
        if torch._C._are_functorch_transforms_active():
            return under_transforms(*arguments)
        return operator(*arguments)

    return call


def mapped_axis_first(size: int, axes: tuple[int | None, ...], *arguments: Any) -> list[Any]:
    """Each tensor with vmap's axis in front. One that has none is repeated along it."""

    def moved(tensor: torch.Tensor, axis: int | None) -> torch.Tensor:
        return tensor.expand(size, *tensor.shape) if axis is None else tensor.movedim(axis, 0)

    pairs = zip(arguments, axes, strict=True)
    return [moved(given, axis) if torch.is_tensor(given) else given for given, axis in pairs]


def as_one_batch(operator: Function, info: Any, axes: Any, *arguments: Any) -> tuple[Any, Any]:
    """The vmap rule of an operator all of whose tensors have the samples as their first axis."""
    stacks = mapped_axis_first(info.batch_size, axes, *arguments)
    outer = stacks[0].shape[:2]
    output = operator(*(one.flatten(0, 1) if torch.is_tensor(one) else one for one in stacks))
    if torch.is_tensor(output):
        return output.unflatten(0, outer), 0
    return tuple(one.unflatten(0, outer) for one in output), (0,) * len(output)


def one_by_one(operator: Function, info: Any, axes: Any, *arguments: Any) -> tuple[Any, Any]:
    """The vmap rule of any other operator."""
    stacks = mapped_axis_first(info.batch_size, axes, *arguments)
    outputs = [
        operator(*(one[place] if torch.is_tensor(one) else one for one in stacks))
        for place in range(info.batch_size)
    ]
    if torch.is_tensor(outputs[0]):
        return torch.stack(outputs), 0
    return tuple(map(torch.stack, zip(*outputs, strict=True))), (0,) * len(outputs[0])
