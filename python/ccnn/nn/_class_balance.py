"""Training on classes of unequal sizes."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from ccnn._arguments import described

HALF_TRUSTED = 400  # The samples of a class whose fit is trusted by half.


class ClassBalance:
    """Keeps a class with many samples from taking those of a similar class with few.

    Train on `Subset(samples, balance.indices)`, with `balance.loss`. For classes of equal size,
    those are the samples as they are and the plain cross-entropy.

    Args:
        labels: Of all the training samples, in order: whole numbers from 0, with each class.
    """

    def __init__(self, labels: Sequence[int] | Tensor) -> None:
        given = torch.as_tensor(labels, device="cpu")
        if given.ndim != 1 or not len(given) or given.is_floating_point() or given.min() < 0:
            raise ValueError("ClassBalance: give a label for each sample, a whole number from 0")
        counts = given.long().bincount()
        if missing := (counts == 0).nonzero().flatten().tolist():
            raise ValueError(f"ClassBalance: there is no sample of the classes {missing}")
        repeats = (counts.max() / counts).round().long()
        self.indices: list[int] = torch.repeat_interleave(repeats[given.long()]).tolist()
        """Of the samples, with a small class's repeated until it is about as large as the rest."""
        self._trust = counts / (counts + HALF_TRUSTED)

    def loss(self, logits: Tensor, labels: Tensor) -> Tensor:
        """The mean cross-entropy of logits (n, classes), with a handicap for the small classes.

        A small class fits its own samples far better than it fits new ones. So its lead over a
        larger class counts for less. The gradient passes through that step unchanged.
        """
        if logits.shape[1:] != self._trust.shape:
            classes = len(self._trust)
            raise ValueError(
                f"ClassBalance: the logits are {described(logits)}, not (n, {classes})"
            )
        trust = self._trust.to(logits.device)
        shares = (trust[labels, None] / trust).clamp(max=1)
        leads = logits.gather(1, labels[:, None]) - logits
        return nn.functional.cross_entropy(logits + ((1 - shares) * leads).detach(), labels)
