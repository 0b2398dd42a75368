"""Pooling, the tree's step and ResNet-50 on a GPU, beside PyTorch. Takes build/cuda/bin."""

import itertools
import sys
from functools import partial
from pathlib import Path

import torch

import torch_backbones
import torch_pooling
import torch_tree
from cusolver_eigh import BatchedEigh
from gpu_timing import Place, Step, as_graph
from markdown_tables import number, print_header, print_row

LAYOUTS = (torch.contiguous_format, torch.channels_last)


def against(theirs: float, ours: float) -> str:
    return f"{number(theirs)} ({number(theirs / ours)}×)"


def times(place: Place, program: str, case: str, *options: str) -> dict[str, float]:
    return {name: row["median_ms"] for name, row in place.rows(program, case, *options).items()}


def print_pooling(place: Place) -> None:
    batched = BatchedEigh()
    eigh, peer = (batched, "batched") if batched.is_available else (torch.linalg.eigh, "looping")
    columns = ["Map", "Batch", "ccnn, fused", "ccnn, by default", f"Gram + {peer} `eigh`"]
    title = f"Pooling at rank {torch_pooling.RANK}, forward + backward, ms:"
    print_header(title, *columns, "`torch.linalg.svd`")
    ours = times(place, "svd", "pool/(top_k|default)/.*", "--batch", "8", "256")
    for batch, (channels, positions) in itertools.product([256, 8], torch_pooling.MAPS):
        fused, unfused = (
            ours[f"pool/{method}/{channels}x{positions}/batch:{batch}"]
            for method in ("top_k", "default")
        )
        inputs = torch_pooling.make_inputs((batch, channels, positions), "cuda")
        gram = place.peer(torch_pooling.gram_step(*inputs, eigh))
        # It loops over the batch, and 256 large maps would take many seconds.
        svd_step = torch_pooling.autograd_step(torch_pooling.by_svd, *inputs)
        svd = against(place.peer(svd_step), fused) if batch == 8 else ""
        cells = [number(fused), against(unfused, fused), against(gram, fused), svd]
        print_row(f"{channels}×{positions}", batch, *cells)


def tree_step(batch: int, masked: bool, layout: torch.memory_format, graphed: bool = False) -> Step:
    torch.manual_seed(0)
    tree, images = torch_tree.Tree(masked).cuda(), torch.randn(batch, 1, 32, 32, device="cuda")
    return torch_tree.training_step(tree, images, layout, graphed=graphed)


def print_tree(place: Place) -> None:
    columns = ["ccnn, fused", "ccnn, by default", "PyTorch", "PyTorch as a CUDA graph"]
    print_header("A training step of the paper's tree, ms:", "Batch", *columns)
    fused = times(place, "routing", "step/fused/tree/.*")
    unfused = times(Place(place.programs, "cublas"), "routing", "step/fused/tree/.*")
    torch.backends.cudnn.allow_tf32 = True  # PyTorch's default.
    for batch in (250, 1000):
        step = partial(tree_step, batch)
        eager = min(place.peer(step(*way)) for way in itertools.product((False, True), LAYOUTS))
        graph = min(place.peer(step(True, layout, graphed=True)) for layout in LAYOUTS)
        name = f"step/fused/tree/batch:{batch}"
        cells = (against(other, fused[name]) for other in (unfused[name], eager, graph))
        print_row(batch, number(fused[name]), *cells)


def time_pytorch_resnet(place: Place, batch: int, layout: torch.memory_format) -> list[float]:
    weights = {
        key: value.cuda().contiguous(memory_format=layout) if value.dim() == 4 else value.cuda()
        for key, value in torch_backbones.folded(torch_backbones.random_weights("resnet50")).items()
    }
    images = torch.randn(batch, 3, 224, 224, device="cuda").contiguous(memory_format=layout)
    with torch.no_grad():
        fused = as_graph(partial(torch_backbones.fused_resnet50, weights, images))
        return [place.peer(partial(torch_backbones.features, weights, images)), place.peer(fused)]


def print_resnet(place: Place) -> None:
    columns = ["ccnn", "PyTorch", "PyTorch, fused by cuDNN, as a CUDA graph"]
    print_header("ResNet-50 inference at 224 pixels, ms:", "Products", "Batch", *columns)
    for name, products in (("cuda", "`float`"), ("tf32", "TF32")):
        torch.backends.cudnn.allow_tf32 = name == "tf32"
        all_ours = times(Place(place.programs, name), "models", "infer/resnet50/.*")
        for batch in (8, 64):
            ours = all_ours[f"infer/resnet50/batch:{batch}"]
            by_layout = (time_pytorch_resnet(place, batch, layout) for layout in LAYOUTS)
            cells = (against(min(way), ours) for way in zip(*by_layout, strict=True))
            print_row(products, batch, number(ours), *cells)


if __name__ == "__main__":
    print(f"{torch.cuda.get_device_name()}; PyTorch {torch.__version__}.")
    print("In brackets: the time as a multiple of that in ccnn's first column.")
    torch.backends.cudnn.benchmark = True
    for print_table in (print_pooling, print_tree, print_resnet):
        print_table(Place(Path(sys.argv[1]), "cuda"))
