"""The top subspace of a stream of columns."""

import operator
import sys
from typing import Any

import numpy as np

from ccnn._arguments import as_numpy, as_real, described, is_tensor
from ccnn._batches import refuse_gradients
from ccnn._native import mathematics


class SubspaceTracker:
    """Follows the top left singular vectors of the columns so far, in memory that does not grow.

    Each update keeps the top `rank` of what it knew and the new columns, in float64. That is exact
    for a stream of that rank, and an approximation otherwise. It can be pickled and copied.

    Args:
        channels: The length of a column.
        rank: From 1 to the channels.
        forgetting: Each new column multiplies the weight of all earlier ones in the covariance by
            this, so about the last 1 / (1 - forgetting) count.
    """

    def __init__(self, channels: int, rank: int, forgetting: float = 1.0) -> None:
        self._settings = operator.index(channels), operator.index(rank), float(forgetting)
        self._tracker = mathematics.SubspaceTracker(*self._settings)
        self._dtype: Any = np.dtype(np.float64)
        self._device: Any = None

    def update(self, columns: Any) -> None:
        """Adds columns (channels, n), the last being the newest, or one column (channels,).

        NaN or infinity raises a ValueError, and changes nothing.
        """
        if type(columns) is np.ndarray and self._tracker.update(columns):
            self._dtype, self._device = columns.dtype, None
            return
        given = as_real("SubspaceTracker", columns)
        if given.ndim not in (1, 2):
            raise ValueError(
                f"SubspaceTracker: columns must be (channels, n), not {described(given)}"
            )
        refuse_gradients("SubspaceTracker", given)
        array = as_numpy(given)
        self._tracker.update(array if array.ndim == 2 else array[:, None])
        self._dtype, self._device = given.dtype, given.device if is_tensor(given) else None

    @property
    def basis(self) -> Any:
        """The subspace so far (channels, rank), of the last columns' kind, precision and device."""
        return self._like_columns(self._tracker.basis())

    @property
    def singular_values(self) -> Any:
        """Those of the weighted columns so far (rank,), falling."""
        return self._like_columns(np.array(self._tracker.singular_values()))

    def _like_columns(self, array: Any) -> Any:
        if self._device is None:
            return array.astype(self._dtype, copy=False)
        return sys.modules["torch"].from_numpy(array).to(self._device, self._dtype)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_tracker": self._tracker.basis() * self._tracker.singular_values()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _tracker=mathematics.SubspaceTracker(*state["_settings"]))
        self._tracker.restart(state["_tracker"])
