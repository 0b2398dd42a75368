"""The rows on the paper's tree and its routing strategies."""

import itertools
from collections.abc import Iterator
from functools import partial

import torch

import onnx_networks
import torch_tree
from rows import Inputs, Job, Peer, Ready, Row, Script

LAYOUTS = {"channels first": torch.contiguous_format, "channels last": torch.channels_last}
OTHER_STRATEGIES = ("gather", "masked")


def tree_job(batch: int, depth: int = 3, strategy: str = "fused", **more: float) -> Job:
    shape = {"batch": batch, "depth": depth, "strategy": strategy}
    return Job({"job": "tree", "training": 1, **shape, **more})


def training(masked: bool, layout: torch.memory_format, compiled: bool, inputs: Inputs) -> Ready:
    """The result is the first convolution's gradient in a step without dropout."""
    record = inputs.record()
    images = record["images"].permute(0, 3, 1, 2)
    plain, tree = torch_tree.Tree(masked, dropout=0), torch_tree.Tree(masked)
    plain.adopt(record)
    tree.adopt(record)
    torch_tree.training_step(plain, images, layout)()
    step = torch_tree.training_step(tree, images, layout, compiled)
    step()
    return Ready(step, plain.levels[0][0].weight.grad)


def inference(inputs: Inputs, compiled: bool = False, one_dnn: bool = True) -> Ready:
    torch.backends.mkldnn.enabled = one_dnn
    record = inputs.record()
    tree = torch_tree.Tree(masked=False)
    tree.adopt(record)
    step = torch_tree.inference_step(tree, record["images"].view(1, 1, 32, 32), compiled)
    return Ready(step, step())


def onnx_inference(inputs: Inputs) -> Ready:
    record = inputs.record()
    step = onnx_networks.cnn20(record).step(record["images"].view(1, 1, 32, 32))
    return Ready(step, step())


def step_row(batch: int, compiles: bool) -> Row:
    forms = [
        Script(f"{routing}, {name}", partial(training, routing == "masked", layout, False))
        for routing in ("gathered", "masked")
        for name, layout in LAYOUTS.items()
    ]
    if compiles:
        forms.append(Script("masked, compiled", partial(training, True, torch.channels_last, True)))
    peers = [
        Peer("PyTorch", forms),
        Peer("ccnn's CNN_20", [tree_job(batch, depth=1)], "variant", same_result=False),
    ]
    name = f"Tree step, batch {batch:,}"
    return Row("tree", name, tree_job(batch), peers, on_request=batch > 250, patience=2)


def tree(compiles: bool) -> Iterator[Row]:
    yield step_row(250, compiles)
    yield step_row(1000, compiles)

    forms = [
        Script("eager", inference),
        Script("eager, without oneDNN", partial(inference, one_dnn=False)),
    ]
    if compiles:
        forms.append(Script("compiled", partial(inference, compiled=True)))
    cnn20 = tree_job(1, depth=1, training=0)
    peers = [
        Peer("PyTorch", forms),
        Peer("ONNX Runtime's CNN_20", [Script("", onnx_inference)], twin=cnn20),
    ]
    yield Row("tree", "Tree inference, one image", tree_job(1, training=0), peers, threaded=False)

    half, every = (Job({"job": "gates", "half": half}) for half in (1, 0))
    peers = [Peer("ccnn, all on", [every], "variant", same_result=False)]
    yield Row("tree", "Gated inference, half on", half, peers)


def growth() -> Iterator[Row]:
    tenfold = Peer("ten times the work", [tree_job(2500)], "variant", same_result=False)
    yield Row("growth", "Tree step, batch 250 to 2,500", tree_job(250), [tenfold], threaded=False)


def routing(depths: list[int], imbalances: list[float]) -> Iterator[Row]:
    for imbalance, depth in itertools.product(imbalances, depths):
        job = partial(tree_job, 250, depth, imbalance=imbalance)
        yield Row(
            "routing",
            f"Routing at depth {depth}, imbalance {imbalance:g}",
            job("fused"),
            [Peer(f"`{name}`", [job(name)], "variant") for name in OTHER_STRATEGIES],
            threaded=False,
            patience=0.6,
            axes={"depth": depth, "imbalance": imbalance},
        )
