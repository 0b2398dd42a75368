"""Under autocast, a sample that has overflowed gives NaN and no error.

That is what PyTorch's operators do, and what a GradScaler needs in order to skip the step.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from ccnn._torch.eager import is_autocasting, is_plain


def nan_for_overflow(
    function: Callable[..., Any],
    batches: Sequence[Tensor],
    *,
    are_steps: bool = False,
    are_all_pairs: bool = False,
) -> Any:
    """function(*batches), where each is (n, rows, columns), and each result has the samples first.

    If `are_steps`, the second batch holds tangents. If `are_all_pairs`, the result is (n, m).
    """
    if not is_autocasting():
        return function(*batches)
    if all(map(is_plain, batches)):
        try:
            return function(*batches)
        except ValueError:
            pass  # If an overflow was not the cause, the call below raises it again.
    spoilt = [~one.isfinite().all(2).all(1)[:, None, None] for one in batches]
    if not are_all_pairs:
        spoilt = [spoilt[0] | spoilt[-1]] * len(batches)
    stand_ins: list[Tensor] = []
    marks = []
    for batch, is_spoilt in zip(batches, spoilt, strict=True):
        unit = torch.eye(*batch.shape[1:], dtype=batch.dtype, device=batch.device)
        stand_ins.append(torch.where(is_spoilt, 0 if are_steps and stand_ins else unit, batch))
        # It is 0 or NaN, and so is the gradient that it adds.
        marks.append((batch * torch.where(is_spoilt, torch.nan, 0).to(batch.dtype)).sum((1, 2)))
    found = function(*stand_ins)
    if are_all_pairs:
        return found + marks[0][:, None] + marks[1]
    mark = marks[0] + marks[-1]

    def marked(one: Any) -> Any:
        if not (torch.is_tensor(one) and one.is_floating_point()):
            return one
        return one + mark.reshape(-1, *[1] * (one.ndim - 1))

    return marked(found) if torch.is_tensor(found) else tuple(map(marked, found))
