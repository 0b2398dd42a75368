"""The processes that start one module together."""

import weakref
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

# A module cannot see what wraps it. That a process group exists does not tell either: one process
# may start a head before wrapping it, or each may train a head of its own.
_wrappers: weakref.WeakSet[DistributedDataParallel] = weakref.WeakSet()


def _note_wrapper(parent: nn.Module, name: str, child: nn.Module | None) -> None:
    if isinstance(parent, DistributedDataParallel):
        _wrappers.add(parent)


nn.modules.module.register_module_module_registration_hook(_note_wrapper)


@dataclass
class Replicas:
    group: Any = None
    """Of torch.distributed, or None for this process alone."""

    @staticmethod
    def of(module: nn.Module, distributed: bool, operation: str) -> "Replicas":
        """Those of any DistributedDataParallel around the module, or if `distributed` all."""
        if torch.distributed.is_available() and torch.distributed.is_initialized():
            weights = set(module.parameters())
            for wrapper in _wrappers:
                if not weights.isdisjoint(wrapper.parameters()):
                    return Replicas(wrapper.process_group)
            return Replicas(torch.distributed.group.WORLD if distributed else None)
        if distributed:
            raise ValueError(f"{operation}: `distributed` needs init_process_group() first")
        return Replicas()

    def summed(self, sums: Tensor) -> Tensor:
        """In place."""
        if self.group is not None:
            torch.distributed.all_reduce(sums, group=self.group)
        return sums

    def gathered(self, own: Tensor) -> list[Tensor]:
        if self.group is None:
            return [own]
        own = own.contiguous()
        each = [torch.empty_like(own) for _ in range(self.group.size())]
        torch.distributed.all_gather(each, own, group=self.group)
        return each

    def agreed(self, own: Tensor) -> Tensor:
        """The first process's, since another processor or number of threads rounds otherwise."""
        if self.group is not None:
            own, first = own.contiguous(), torch.distributed.get_global_rank(self.group, 0)
            torch.distributed.broadcast(own, first, group=self.group)
        return own
