"""Pooling and the tree's step on a GPU, beside PyTorch and cuSOLVER. Takes build/cuda/bin."""

import itertools
import sys
from pathlib import Path

import torch

import torch_pooling
import torch_tree
from timing import Place, number, print_header, print_row


def against(theirs: float, ours: float) -> str:
    return f"{number(theirs)} ({number(theirs / ours)}×)"


def print_pooling(place: Place) -> None:
    peers = ["`torch.linalg.svd`", "PyTorch Gram + `eigh`", "`gesvdaStridedBatched`"]
    peers += ["Gram + `XsyevBatched`", "the same in `double`"]
    print_header("Pooling, forward + backward, ms per batch:", "Map", "Batch", "ccnn", *peers)
    for (channels, positions), batch in itertools.product(torch_pooling.MAPS, [8, 64, 256, 1024]):
        case = f"{channels}x{positions}/batch:{batch}"
        ours = place.ours("svd", f"pool/tuned/{case}")
        inputs = torch_pooling.make_inputs((batch, channels, positions), "cuda")
        # These loop over the batch, and 1,024 large maps would take most of a minute.
        cells = [
            against(place.peer(step(*inputs)), ours) if batch <= 256 else ""
            for step in (torch_pooling.svd_step, torch_pooling.gram_step)
        ]
        cells.append(against(place.peer(torch_pooling.svd_step(*inputs, "gesvda")), ours))
        for method in ("gram_eigen", "gram_eigen_double"):
            cells.append(against(place.ours("svd", f"pool/{method}/{case}"), ours))
        print_row(f"{channels}×{positions}", batch, number(ours), *cells)


def print_tree(place: Place) -> None:
    columns = ["ccnn", "PyTorch, gathered", "PyTorch, masked", "ccnn on cuBLAS", "ccnn, CNN_20"]
    print_header("A training step of the paper's tree, ms:", "Batch", *columns)
    for batch in (250, 1000):
        ours = place.ours("routing", f"step/fused/tree/batch:{batch}")
        others = [
            min(
                place.peer(torch_tree.tree_step(batch, "cuda", masked, layout))
                for layout in (torch.contiguous_format, torch.channels_last)
            )
            for masked in (False, True)
        ]
        others.append(
            Place(place.programs, "cublas").ours("routing", f"step/gather/tree/batch:{batch}")
        )
        others.append(place.ours("routing", f"step/fused/cnn20/batch:{batch}"))
        print_row(batch, number(ours), *(against(other, ours) for other in others))


if __name__ == "__main__":
    print(f"{torch.cuda.get_device_name()}; PyTorch {torch.__version__}.")
    print("In brackets: the time as a multiple of ccnn's.")
    for print_table in (print_pooling, print_tree):
        print_table(Place(Path(sys.argv[1]), "cuda"))
