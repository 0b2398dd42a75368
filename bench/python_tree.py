"""Times a training step of ccnn.nn.ConditionalCnn against torch_tree.py's fastest form.

It needs the installed package. Both sides take 32×32 grey images, and a step of torch.optim.SGD.
"""

import argparse
import random
import statistics
import timeit
from collections.abc import Callable
from functools import partial

import torch

import torch_tree
from ccnn.nn import ConditionalCnn
from intervals import ratio, take_turns
from markdown_tables import number, print_header, print_row

ROUNDS = 20


def ours(images: torch.Tensor) -> Callable[[], object]:
    tree = ConditionalCnn(1, torch_tree.CLASSES)
    labels = torch.arange(len(images)) % torch_tree.CLASSES
    tree.grow(images, labels)
    optimiser = torch.optim.SGD(tree.parameters(), 1e-6, 0.9, weight_decay=5e-4, fused=True)

    def step() -> object:
        optimiser.zero_grad()
        loss = torch.nn.functional.cross_entropy(tree(images), labels)
        loss.backward()
        optimiser.step()
        return loss.item()

    return step


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--batch", type=int, nargs="+", default=[32, 250, 1000])
    parser.add_argument("--threads", type=int, default=1)
    options = parser.parse_args()
    torch.set_num_threads(options.threads)
    print_header("The tree's step from Python:", "Batch", "ccnn, ms", "PyTorch's time / ccnn's")
    for batch in options.batch:
        images = torch.rand(batch, 1, 32, 32)
        forms = [
            torch_tree.training_step(torch_tree.Tree(masked), 2 * images - 1, layout)
            for masked in (False, True)
            for layout in (torch.contiguous_format, torch.channels_last)
        ]
        peer = min(forms, key=lambda step: min(timeit.repeat(step, number=1, repeat=4)))
        first, second = (partial(timeit.timeit, step, number=3) for step in (ours(images), peer))
        first()
        own, theirs = take_turns(first, second, ROUNDS, random.Random(0))
        lead = ratio(theirs, own)
        spread = f"{number(lead.value)} ({number(lead.low)}–{number(lead.high)})"
        print_row(batch, number(statistics.median(own) / 3 * 1e3), spread)


if __name__ == "__main__":
    main()
