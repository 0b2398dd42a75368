"""The operator under PyTorch's autograd."""

from typing import Any

import torch

from ccnn._pooling import Call


class Pool(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, maps: torch.Tensor, rank: int, status: list[str]) -> torch.Tensor:
        subspaces = maps.new_empty((*maps.shape[:2], rank))
        stream = torch.cuda.current_stream(maps.device).cuda_stream if maps.is_cuda else 0
        with torch.cuda.device_of(maps):
            ctx.call = Call(maps.detach(), subspaces.detach(), torch.get_num_threads(), stream)
        ctx.save_for_backward(maps, subspaces)  # So that autograd notices a change in place.
        status += ctx.call.status
        return subspaces

    @staticmethod
    def backward(ctx: Any, gradient: torch.Tensor) -> tuple[torch.Tensor, None, None]:
        if torch.is_grad_enabled():
            raise RuntimeError("grassmann_pool has no second derivative; use create_graph=False")
        maps, _ = ctx.saved_tensors
        maps_gradient = torch.empty_like(maps)
        ctx.call.backward(gradient.detach(), maps_gradient)
        return maps_gradient, None, None
