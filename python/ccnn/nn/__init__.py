"""Grassmann pooling and its head, as PyTorch modules that train under torch.optim.

Importing this registers the operators torch.ops.ccnn.*, which a saved graph needs.
"""

import ccnn._torch.distances
import ccnn._torch.factors
import ccnn._torch.pooling  # noqa: F401
from ccnn.nn._class_balance import ClassBalance
from ccnn.nn._head import GrassmannHead
from ccnn.nn._layers import GrassmannPool, Projection, SubspaceClassifier

__all__ = ["ClassBalance", "GrassmannHead", "GrassmannPool", "Projection", "SubspaceClassifier"]
