"""Grassmann pooling, the geometry of subspaces, and saved ccnn models, for PyTorch and NumPy.

`ccnn.linalg` has the truncated SVD and the top eigenpairs, and `ccnn.geometry` the distances,
curves, means and clusters. `ccnn.nn` has the modules and `ccnn.optim` the optimisers, and only
those two need PyTorch.
"""

import importlib
from types import ModuleType
from typing import TYPE_CHECKING

from ccnn import geometry, linalg
from ccnn._model import Model, Prediction, load
from ccnn._native import instruction_set, release_cuda_memory
from ccnn._native import version as __version__
from ccnn._pool import (
    Solver,
    grassmann_pool,
    grassmann_pool_with_status,
    grassmann_pool_with_values,
)

__all__ = [
    "Model",
    "Prediction",
    "Solver",
    "__version__",
    "geometry",
    "grassmann_pool",
    "grassmann_pool_with_status",
    "grassmann_pool_with_values",
    "instruction_set",
    "linalg",
    "load",
    "release_cuda_memory",
]

if TYPE_CHECKING:
    from ccnn import nn as nn
    from ccnn import optim as optim
else:

    def __getattr__(name: str) -> ModuleType:
        if name not in ("nn", "optim"):
            raise AttributeError(f"module 'ccnn' has no attribute {name!r}")
        return importlib.import_module(f"ccnn.{name}")
