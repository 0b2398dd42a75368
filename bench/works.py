"""The work that is timed on a CPU, with the peers that do the same work."""

import importlib
import importlib.util
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np
import torch

import lapack_pooling
import torch_backbones
import torch_pooling
import torch_tree
from timing import Place, Step


@dataclass
class Peer:
    name: str
    time: Callable[[Place], float]


@dataclass
class Work:
    name: str
    program: str
    case: str
    peers: list[Peer]
    flops: float = 0
    # Or this many for each of the multiply-adds that the benchmark reports.
    flops_per_multiply_add: float = 0
    options: list[str] = field(default_factory=list)


def timed(*ways: Step) -> Callable[[Place], float]:
    return lambda place: min(map(place.peer, ways))


def ccnn_on(program: str, case: str, *options: str) -> Callable[[Place], float]:
    return lambda place: place.ours(program, case, *options)


def pooling(features: list[Path]) -> Iterator[Work]:
    cases: list[tuple[torch.Tensor, list[str]]] = [
        (torch_pooling.make_inputs((32, *shape), "cpu")[0], []) for shape in torch_pooling.MAPS
    ]
    cases += [
        (torch.from_numpy(np.load(path)).float().flatten(2), [f"--npy={path}"]) for path in features
    ]
    for maps, options in cases:
        batch, channels, positions = maps.shape
        gradient = torch.randn(batch, channels, torch_pooling.RANK)
        case = f"{channels}x{positions}/batch:{batch}"
        shape = f"{channels}×{positions}" + ", real features" * len(options)
        side, depth = sorted((channels, positions))
        forward = batch * (side**2 * depth + 4 * side**3 / 3)
        svds = (torch_pooling.svd_step, torch_pooling.transposed_svd_step)
        peers = [
            Peer("`torch.linalg.svd`", timed(*(svd(maps, gradient) for svd in svds))),
            Peer("Gram + `eigh`", timed(torch_pooling.gram_step(maps, gradient))),
        ]
        if importlib.util.find_spec("ccnn"):
            pool = importlib.import_module("ccnn").grassmann_pool
            peers.append(
                Peer("ccnn from PyTorch", timed(torch_pooling.autograd_step(pool, maps, gradient)))
            )
        flops = forward + batch * 8 * torch_pooling.RANK * side * depth
        yield Work(f"Pooling {shape}", "svd", f"pool/tuned/{case}", peers, flops, options=options)
        peers = [
            Peer("Eigen", ccnn_on("svd", f"forward/eigen/{case}", *options)),
            Peer(
                "LAPACK `ssyevr`",
                partial(lapack_pooling.time_pooling, maps.numpy(), torch_pooling.RANK),
            ),
        ]
        yield Work(
            f"Forward alone {shape}",
            "svd",
            f"forward/tuned/{case}",
            peers,
            forward,
            options=options,
        )


def tree(compiles: bool) -> Iterator[Work]:
    def best_step(batch: int, place: Place) -> float:
        times = [
            place.peer(torch_tree.tree_step(batch, "cpu", masked, layout))
            for masked in (False, True)
            for layout in (torch.contiguous_format, torch.channels_last)
        ]
        make = partial(torch_tree.tree_step, batch, "cpu", True, torch.channels_last, compiled=True)
        return min(times + ([place.compiled_peer(make)] if compiles else []))

    def best_inference(place: Place) -> float:
        times = [place.peer(torch_tree.inference_step(compiled=False))]
        make = partial(torch_tree.inference_step, compiled=True)
        return min(times + ([place.compiled_peer(make)] if compiles else []))

    for batch in (250, 1000):
        peers = [Peer("PyTorch", partial(best_step, batch))]
        peers.append(Peer("ccnn's CNN_20", ccnn_on("routing", f"step/fused/cnn20/batch:{batch}")))
        for strategy in ("gather", "masked"):
            case = f"step/{strategy}/tree/batch:{batch}"
            peers.append(Peer(f"ccnn, `{strategy}`", ccnn_on("routing", case)))
        # Forward is dense, and each of the two backward products visits at most a quarter.
        yield Work(
            f"Tree step, batch {batch:,}",
            "routing",
            f"step/fused/tree/batch:{batch}",
            peers,
            0,
            3 * batch,
        )
    peers = [Peer("PyTorch", best_inference)]
    yield Work("Tree inference, one image", "routing", "infer/fused/tree/batch:1", peers, 0, 2)
    peers = [Peer("ccnn, all on", ccnn_on("models", "gated/all"))]
    yield Work("Gated inference, half on", "models", "gated/half", peers, 0, 2 * 250)


def backbones(compiles: bool) -> Iterator[Work]:
    def best(name: str, side: int, place: Place) -> float:
        make = partial(torch_backbones.forward_step, name, (4, 3, side, side))
        compiled = [place.compiled_peer(partial(make, compiled=True))] if compiles else []
        return min([place.peer(make(compiled=False)), *compiled])

    for name, title in (("vgg16", "VGG-16"), ("resnet50", "ResNet-50")):
        for side in (224, 448):
            peers = [Peer("PyTorch", partial(best, name, side))]
            yield Work(f"{title} at {side}", "models", f"backbone/{name}/{side}", peers, 0, 2 * 4)


def manifolds() -> Iterator[Work]:
    points, others = (torch.linalg.qr(torch.randn(200, 256, 16)).Q.contiguous() for _ in range(2))
    tangents = torch.randn_like(points) / 64

    def retract() -> object:
        q, r = torch.linalg.qr(points + tangents)
        return q * r.diagonal(dim1=1, dim2=2).sign()[:, None]

    def pairs() -> object:
        cosines = points.mT.flatten(0, 1) @ others.mT.flatten(0, 1).T
        return 16 - cosines.square_().view(200, 16, 3200).sum(1).view(200, 200, 16).sum(2)

    peers = [Peer("PyTorch QR", timed(retract))]
    yield Work("Retraction", "models", "manifold/retraction", peers, 200 * 2 * 256 * 16**2)
    peers = [Peer("one large product", timed(pairs))]
    yield Work("All-pairs distance", "models", "manifold/pairs", peers, 2 * 3200**2 * 256)
