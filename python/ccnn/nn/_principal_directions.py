"""PCA about the origin, of more positions than fit in memory."""

from collections.abc import Iterable

import torch
from torch import Tensor

from ccnn.nn._replicas import Replicas


def principal_directions(
    batches: Iterable[Tensor], channels: int, device: torch.device, replicas: Replicas
) -> Tensor:
    """(channels, channels) in float64, strongest first, from the maps (n, channels, positions).

    It keeps R of the positions' QR factorisation. Their moments RᵀR would square the scale, and
    lose the weak directions of maps with a large offset.
    """
    rows = [torch.zeros(channels, channels, dtype=torch.float64, device=device)]
    for maps in batches:
        rows.append(maps.mT.flatten(0, 1).double())
        if sum(map(len, rows)) >= 4 * channels:  # Fewer would spend the time on R itself.
            rows = [_triangle_of(rows)]
    triangle = _triangle_of(replicas.gathered(_triangle_of(rows)))
    if not triangle.isfinite().all():
        raise ValueError("start_from: the maps hold NaN or infinity")
    directions = torch.linalg.svd(triangle).Vh.mT
    return directions * torch.where(directions.amax(0) < -directions.amin(0), -1, 1)


def _triangle_of(rows: list[Tensor]) -> Tensor:
    return torch.linalg.qr(torch.cat(rows), mode="r").R
