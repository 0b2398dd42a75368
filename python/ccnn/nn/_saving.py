"""Writes a head's model file, once that is known to compute what the head does."""

import operator
import tempfile
from collections.abc import Iterable, Mapping, Set
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.utils.prune import BasePruningMethod
from torch.nn.utils.spectral_norm import SpectralNorm
from torch.nn.utils.weight_norm import WeightNorm

from ccnn import _native
from ccnn._arguments import as_numpy
from ccnn._model import load
from ccnn.nn._layers import Projection, SubspaceClassifier

if TYPE_CHECKING:
    from ccnn.nn._head import GrassmannHead

TRIAL_MAPS = 9
TOLERANCE = 1e-4  # Of a logit, as a fraction of the largest that there can be.
WEIGHT_HOOKS = BasePruningMethod, SpectralNorm, WeightNorm  # These only compute a weight.


def require_plain(
    operation: str, module: nn.Module, kind: type[nn.Module], name: str, *methods: str
) -> None:
    """A file holds no code. No trial can clear a user's either, as it may act on some maps only."""
    if not isinstance(module, kind):
        raise TypeError(f"{operation}: the file cannot hold a {type(module).__name__} as {name}")
    for method in ("__call__", "forward", *methods):
        if getattr(getattr(module, method), "__func__", None) is not getattr(kind, method):
            raise TypeError(
                f"{operation}: {name} has a {method}() of its own, which the file cannot hold; "
                f"move that work out, and use a plain {kind.__name__} with these weights"
            )
    if operation != "save":  # An exporter adds hooks of its own.
        return
    every = nn.modules.module
    before = [*module._forward_pre_hooks.values(), *every._global_forward_pre_hooks.values()]
    hooks = [hook for hook in before if not isinstance(hook, WEIGHT_HOOKS)]
    if hooks or module._forward_hooks or every._global_forward_hooks:
        raise TypeError(
            f"save: {name} has a forward hook, which a model file cannot hold; remove() it first"
        )


def save_head(head: "GrassmannHead", path: Path, class_names: Iterable[str | int]) -> None:
    names = encoded(class_names)
    head(_trial_maps(head))  # It brings a pruned weight up to date.
    contents = (
        names,
        None if head.projection is None else _weight_of(head.projection),
        _weight_of(head.classifier),
        float(head.classifier.scale),
        bool(head.class_token),
        bool(head.channels_last),
    )
    with tempfile.TemporaryDirectory() as folder:
        _native.models().save_head(trial := Path(folder, "head.safetensors"), *contents)
        if not agrees_with_file(head, trial):
            raise ValueError(
                "save: the file would give other scores than this head does; a model file holds "
                "only the weights and the options that GrassmannHead() takes, so undo any other "
                "change"
            )
    _native.models().save_head(path, *contents)


@torch.no_grad()
def agrees_with_file(head: "GrassmannHead", path: Path) -> bool:
    maps = _trial_maps(head)
    found = load(path, threads=1).predict_maps(maps, channels_last=head.channels_last)
    scores = torch.from_numpy(np.stack([one.scores for one in found]))
    tolerance = TOLERANCE * max(1, float(head.classifier.scale) * head.pool.rank)
    return _agree(scores, head(maps).double().cpu(), tolerance)


def _trial_maps(head: "GrassmannHead") -> Tensor:
    """The positions share a part, so that patches resemble their class token."""
    random = torch.Generator().manual_seed(0)
    shape = TRIAL_MAPS, 2 * head.pool.rank + 3, head.in_channels
    noise = torch.randn(shape, generator=random, dtype=torch.float32, device="cpu")
    tokens = noise[:, 1:] + noise[:, :1]
    return (tokens if head.channels_last else tokens.mT).to(head.classifier.weight.device)


def _agree(scores: Tensor, logits: Tensor, tolerance: float) -> bool:
    """For most maps, since one whose singular values nearly tie magnifies the rounding."""
    if scores.shape != logits.shape:
        return False
    found, expected = (one.clamp(min=1e-30).log() for one in (scores, logits.softmax(1)))
    return bool((found - expected).abs().amax(1).median() <= tolerance)


def _weight_of(layer: Projection | SubspaceClassifier) -> NDArray[np.float32]:
    return np.ascontiguousarray(as_numpy(layer.orthonormal_weight()), np.float32)


def encoded(names: Iterable[str | int]) -> list[bytes]:
    if isinstance(names, str | Set | Mapping):
        kind = type(names).__name__
        raise TypeError(f"save: give the class names as a list, in order, not as a {kind}")
    try:
        texts = [name if isinstance(name, str) else str(operator.index(name)) for name in names]
    except TypeError as error:
        raise TypeError(f"save: the class names must be text or whole numbers: {error}") from None
    return [text.encode(errors="surrogateescape") for text in texts]
