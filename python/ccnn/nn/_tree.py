"""The conditional CNN, as `ccnn_identify` builds it."""

import operator
import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from ccnn import _native
from ccnn._arguments import checked_threads, described
from ccnn._torch.overflow import nan_for_overflow
from ccnn.nn._engines import Engine, Engines, Pass, State, UnderAutograd
from ccnn.nn._replicas import Replicas
from ccnn.nn._saving import encoded, require_plain


class ConditionalCnn(nn.Module):
    """Images (n, channels, size, size) to logits (n, classes), each image by its own kernels.

    Pixels run from 0 to 1, as torchvision's ToTensor() gives them, or are uint8. It has one branch
    until grow() is called, which is best done after a quarter of the training. It runs on the CPU.

    A training pass normalises by the batch and adds noise to the routes. Its backward pass then
    moves the running statistics and the splits. Call eval() before predicting.

    Its submodules only name its tensors, and are never called. Those named `differences` are kept
    at four times their value, so that an optimiser moves them more slowly, as the programs do.

    Args:
        channels: Of the images. A model file takes 1 or 3.
        classes: How many there are.
        size: Of the images, in pixels.
        leaves: A power of two. With 1 it is a plain network of the same cost.
        filters: Of the three convolutions, along one branch. By default 12, 24 and 96.
        ignore_exposure: Whether each image is first brought to a mean of 0 and a variance of 1.
        threads: By default PyTorch's number.
    """

    class_names: list[str] | None
    """Those of the file that it was loaded from."""

    def __init__(
        self,
        channels: int,
        classes: int,
        size: int = 32,
        leaves: int = 16,
        *,
        filters: Sequence[int] | None = None,
        ignore_exposure: bool = False,
        threads: int | None = None,
    ) -> None:
        super().__init__()
        counts = {"channels": channels, "classes": classes, "size": size, "leaves": leaves}
        for name, count in counts.items():
            if not 0 < operator.index(count) < 2**31:
                raise ValueError(f"ConditionalCnn: {name} must be positive, not {count}")
        if leaves & (leaves - 1):
            raise ValueError(f"ConditionalCnn: leaves must be a power of two, not {leaves}")
        if filters is not None and (len(filters) != 3 or min(filters) < 1):
            raise ValueError(f"ConditionalCnn: filters must be 3 positive numbers, not {filters}")
        architecture = _native.models().new_tree(*counts.values(), filters, bool(ignore_exposure))
        seed = int(torch.randint(2**62, (), device="cpu"))
        arrays = Engine(architecture, torch.float32, 1, seed).call("state")
        arrays["tree.one_branch"] = True, False
        self._adopt(architecture, arrays, (size, 1.0, channels, False), classes, threads)
        self.class_names = None

    @classmethod
    def load(cls, path: str | os.PathLike[str], *, threads: int | None = None) -> "ConditionalCnn":
        """A new module, from any classifier of images that save() or `ccnn_identify` wrote.

        It is in training mode, as a new module is. A file that cannot be read raises an OSError,
        and one of another kind of model a ValueError.
        """
        architecture, names, about, arrays = _native.models().open_model(Path(path))
        refusal = f"ConditionalCnn.load: {path} is not a conditional CNN that classifies images"
        if not about["takes_images"]:
            raise ValueError(f"{refusal}; ccnn.load() applies any model")
        # The paper's node losses would add to the gradient, whatever the loss and its scale.
        architecture = re.sub(r'("split\.beta"):[^,}]+', r"\1:0", architecture)
        try:
            roles = Engine(architecture, torch.float32, 1).call("state")
        except (ValueError, OSError) as error:
            raise ValueError(f"{refusal}; ccnn.load() applies any model") from error
        arrays = {name: (arrays[name][0], learns) for name, (_, learns) in roles.items()}
        tree = cls.__new__(cls)
        nn.Module.__init__(tree)
        tree._adopt(architecture, arrays, about["format"], len(names), threads)
        tree.class_names = names
        return tree

    @torch.compiler.disable
    def forward(self, images: Tensor) -> Tensor:
        if torch.jit.is_tracing() or torch.compiler.is_exporting():
            raise RuntimeError("ConditionalCnn cannot be traced or exported; save() it instead")
        if torch._C._are_functorch_transforms_active():
            raise RuntimeError("ConditionalCnn does not work under torch.func's grad or vmap")
        if any(part.training != self.training for part in self.modules()):
            raise RuntimeError("ConditionalCnn: call train() or eval() on all of it, not on a part")
        if not (torch.is_tensor(images) and images.is_floating_point() and images.ndim == 4):
            return self._logits(images)
        shape = images.shape
        logits: Tensor = nan_for_overflow(
            lambda rows: self._logits(rows.reshape(shape)), [images.flatten(1, 2)]
        )
        return logits

    @torch.no_grad()
    def grow(self, images: Tensor, labels: Tensor, *, distributed: bool = False) -> None:
        """Fits the splits to these images, so that each class tends to stay together.

        The outputs do not change, since all the leaves start with the kernels of the one branch,
        and the optimiser can go on as it was. Give a few thousand images, of every class.
        A tree grows only once.

        Args:
            images: As forward() takes them.
            labels: (n,), whole numbers from 0 to under `classes`.
            distributed: Whether every process of torch.distributed makes this call. They then all
                get the first one's splits. That is always so within a DistributedDataParallel.
        """
        state, labels = self._state(), torch.as_tensor(labels)
        if not any(state.switches):
            raise RuntimeError(
                "grow: this tree is grown already, and would lose what its leaves learnt"
            )
        pixels = self._checked(images, state)
        if labels.shape != (len(pixels),) or labels.is_floating_point() or len(pixels) == 0:
            raise ValueError(
                f"grow: it takes images and a whole number for each, not {len(pixels)} images and "
                f"labels {described(labels)} of {labels.dtype}"
            )
        if labels.min() < 0 or labels.max() >= self.classes:
            raise ValueError(f"grow: the labels must be from 0 to {self.classes - 1}")
        replicas = Replicas.of(self, distributed, "grow")
        with self._engines.lent(state, self._thread_count()) as engine:
            engine.call("grow", pixels, labels.int().contiguous(), self.classes)
            grown = engine.call("state")
        for tensor, (value, _) in zip(self._tensors(grown), grown.values(), strict=True):
            tensor.copy_(replicas.agreed(torch.as_tensor(value)))

    @torch.no_grad()
    def route(self, images: Tensor) -> Tensor:
        """(n,): the leaf that each image reaches in prediction. A forest gives (n, trees)."""
        state = self._state()
        pixels = self._checked(images, state)
        with self._engines.lent(state, self._thread_count()) as engine:
            leaves = engine.call("leaves", pixels)
        return torch.tensor(leaves or [[0] * len(pixels)], dtype=torch.int64).T.squeeze(1)

    @torch.no_grad()
    def save(self, path: str | os.PathLike[str], classes: Iterable[str | int]) -> None:
        """Writes a ccnn model file, in float32, with a name for each class in the labels' order.

        It computes what the module does after eval(), with the batch norms folded into the kernels.
        To go on training exactly, keep a state_dict(). An earlier file survives any failure.
        """
        require_plain("save", self, ConditionalCnn, "the tree")
        names = encoded(classes)
        if len(names) != self.classes or len(set(names)) != len(names):
            raise ValueError(
                f"save: it takes {self.classes} different names, not {len(set(names))} in a list "
                f"of {len(names)}"
            )
        state = self._state()
        engine = Engine(self._engines.architecture, torch.float32, 1)
        engine.call("take", [one.float() for one in state.values], state.switches)
        engine.call("save", Path(path), names, self._format)

    def extra_repr(self) -> str:
        return f"{self.channels}, {self.classes}, size={self.size}"

    def _logits(self, images: Tensor) -> Tensor:
        state = self._state()
        pixels = self._checked(images, state)
        if len(pixels) == 0:
            return state.values[0].sum().expand(0, self.classes)
        given = Pass(self._engines, state, self._thread_count(), self.classes)
        if self.training:
            if len(pixels) == 1:
                raise ValueError(
                    "ConditionalCnn: a training pass normalises and splits by its batch, so it "
                    "needs more than one image; give the DataLoader drop_last=True, or call eval()"
                )
            given.step = int(torch.randint(2**31, (), device="cpu"))
            given.statistics = self._tensors(
                name for name, learns in self._learns.items() if not learns
            )
        if torch.is_grad_enabled() and any(one.requires_grad for one in (pixels, *state.values)):
            return UnderAutograd.apply(given, pixels, *state.values)
        with self._engines.lent(state, given.threads) as engine:
            return given.forward(engine, pixels, for_backward=False)

    def _adopt(
        self,
        architecture: str,
        arrays: dict[str, tuple[Any, bool]],
        image_format: tuple[int, float, int, bool],
        classes: int,
        threads: int | None,
    ) -> None:
        """Gives each array of the compiled network a tensor, under the same name."""
        checked_threads(threads)
        self.size, _, self.channels, _ = self._format = image_format
        self.classes, self.threads, self._engines = classes, threads, Engines(architecture)
        self._switches = [name for name, (value, _) in arrays.items() if isinstance(value, bool)]
        self._learns = {name: one[1] for name, one in arrays.items() if name not in self._switches}
        for name, (value, learns) in arrays.items():
            *path, last = name.split(".")
            owner: nn.Module = self
            for part in path:
                if part not in owner._modules:
                    owner.add_module(part, nn.Module())
                owner = owner.get_submodule(part)
            tensor = torch.tensor(value, dtype=torch.float32)
            if learns:
                owner.register_parameter(last, nn.Parameter(tensor))
            else:
                owner.register_buffer(last, tensor)

    def _tensors(self, names: Iterable[str]) -> list[Tensor]:
        return [operator.attrgetter(name)(self) for name in names]

    def _state(self) -> State:
        tensors, learns = self._tensors(self._learns), [*self._learns.values()]
        if not all(one.is_cpu for one in tensors):
            raise RuntimeError("ConditionalCnn runs on the CPU; move it there with cpu()")
        dtype = torch.promote_types(tensors[0].dtype, torch.float32)
        values = [
            (one.to(dtype) if is_learnt else one.detach().to(dtype, copy=True)).contiguous()
            for one, is_learnt in zip(tensors, learns, strict=True)
        ]
        # A switch is 1 or 0. An average of a tree with its earlier self is grown if any part is.
        return State(values, learns, [float(one) > 0.999 for one in self._tensors(self._switches)])

    def _checked(self, images: Tensor, state: State) -> Tensor:
        shape, dtype = (self.channels, self.size, self.size), state.values[0].dtype
        if not torch.is_tensor(images):
            raise TypeError(f"ConditionalCnn: it takes a tensor, not a {type(images).__name__}")
        if images.shape[1:] != shape:
            raise ValueError(
                f"ConditionalCnn: it takes a tensor (n, {str(shape)[1:]}, not {described(images)}"
            )
        if not images.is_cpu:
            raise RuntimeError(
                f"ConditionalCnn runs on the CPU, but the images are on {images.device}"
            )
        if images.dtype == torch.uint8:
            return images.to(dtype) / 255
        if not images.is_floating_point():
            raise TypeError(f"ConditionalCnn: pixels are uint8 or from 0 to 1, not {images.dtype}")
        pixels = images.to(dtype)
        if not (pixels.detach().sum().isfinite() or (finite := pixels.isfinite()).all()):
            sample = int(finite.flatten(1).all(1).int().argmin())
            raise ValueError(f"ConditionalCnn: image {sample} holds NaN or infinity")
        return pixels

    def _thread_count(self) -> int:
        return self.threads or torch.get_num_threads()
