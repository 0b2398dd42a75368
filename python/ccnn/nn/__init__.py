"""Grassmann pooling, its head and the conditional CNN, as modules that train under torch.optim.

Importing this registers the operators torch.ops.ccnn.*, which a saved graph needs.
"""

import ccnn._torch.factors
import ccnn._torch.geometry
import ccnn._torch.pooling  # noqa: F401
from ccnn.nn._class_balance import ClassBalance
from ccnn.nn._head import GrassmannHead
from ccnn.nn._layers import GrassmannPool, Projection, SubspaceClassifier
from ccnn.nn._parameter import ManifoldParameter
from ccnn.nn._tree import ConditionalCnn

__all__ = [
    "ClassBalance",
    "ConditionalCnn",
    "GrassmannHead",
    "GrassmannPool",
    "ManifoldParameter",
    "Projection",
    "SubspaceClassifier",
]
