"""The paper's tree and its training step in PyTorch, as bench/tree_step.hpp has them."""

from collections.abc import Callable

import torch
from torch import nn
from torch.nn import functional

from gpu_timing import as_graph

BETA = 5.0
DROPOUT = 0.5
CLASSES = 10
# The channels in and out, the kernel, the padding, and the values that a node of the level gives.
LEVELS = [(1, 20, 5, 0, 3920), (20, 20, 5, 0, 500), (20, 40, 3, 1, 160)]


def block(convolution: nn.Module, images: torch.Tensor) -> torch.Tensor:
    return functional.max_pool2d(convolution(images), 2).relu()


def node_losses(phi: torch.Tensor, members: torch.Tensor) -> torch.Tensor:
    """Eq. 5 summed over nodes. Both arguments are (samples, nodes), and phi is 0 for others."""
    left = members * (phi >= 0)
    right = members - left
    distance = (phi * left).sum(0) / left.sum(0) - (phi * right).sum(0) / right.sum(0)
    return (phi.square().sum(0) / members.sum(0) / distance.square()).sum()


def head_of(saved: dict[str, torch.Tensor]) -> list[tuple[torch.Tensor, torch.Tensor]]:
    """The weight and bias of ccnn's two linear layers, for features whose channels come first."""
    hidden = saved["head.hidden.weight"].view(50, 4, 40).mT.flatten(1)
    logits = saved["head.logits.weight"].view(CLASSES, 50)
    return [(hidden, saved["head.hidden.bias"]), (logits, saved["head.logits.bias"])]


class Tree(nn.Module):
    """With `masked`, a level is one wide convolution and each sample keeps its own node's part.

    That wastes arithmetic but never waits for the routes. Otherwise each node gathers its samples.
    """

    def __init__(self, masked: bool, dropout: float = DROPOUT) -> None:
        super().__init__()
        self.masked, self.dropout = masked, dropout
        self.levels = [
            [
                nn.Conv2d(inputs, outputs * (2**depth if masked else 1), kernel, padding=padding)
                for _ in range(1 if masked else 2**depth)
            ]
            for depth, (inputs, outputs, kernel, padding, _) in enumerate(LEVELS)
        ]
        self.convolutions = nn.ModuleList(node for level in self.levels for node in level)
        self.splits = nn.ParameterList(torch.empty(LEVELS[d][4], 2**d) for d in range(2))
        self.head = nn.Sequential(
            nn.Dropout(dropout),
            nn.Linear(160, 50),
            nn.ReLU(),
            nn.Dropout(dropout),
            nn.Linear(50, CLASSES),
        )
        for parameter in self.parameters():
            nn.init.uniform_(parameter, -0.1, 0.1)

    def adopt(self, saved: dict[str, torch.Tensor]) -> None:
        """Takes the parameters of ccnn's tree, whose channels come last."""
        with torch.no_grad():
            for depth, nodes in enumerate(self.levels):
                names = [f"tree.level{depth}.node{node}" for node in range(2**depth)]
                names = [f"{names[0]}.block1"] if depth == 0 else names
                filters = torch.cat([saved[f"{name}.weight"] for name in names]).permute(0, 3, 1, 2)
                biases = torch.cat([saved[f"{name}.bias"] for name in names])
                parts = zip(nodes, filters.chunk(len(nodes)), biases.chunk(len(nodes)), strict=True)
                for node, weight, bias in parts:
                    node.weight.copy_(weight)
                    node.bias.copy_(bias)
            for depth, directions in enumerate(self.splits):
                directions.copy_(saved[f"tree.level{depth}.split.direction"].T)
            for layer, (weight, bias) in zip(self.head[1::3], head_of(saved), strict=True):
                layer.weight.copy_(weight)
                layer.bias.copy_(bias)

    def level(self, depth: int, features: torch.Tensor, node_of: torch.Tensor) -> torch.Tensor:
        nodes = self.levels[depth]
        if self.masked:
            every = block(nodes[0], features)
            every = every.view(len(features), 2**depth, -1, *every.shape[2:])
            return every[torch.arange(len(features), device=features.device), node_of]
        order = node_of.argsort(stable=True)
        counts = torch.bincount(node_of, minlength=len(nodes)).tolist()
        shares = torch.split(features.index_select(0, order), counts)
        outputs = [block(node, share) for node, share in zip(nodes, shares, strict=True)]
        return torch.cat(outputs).index_select(0, order.argsort())

    def forward(self, images: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
        features = block(self.levels[0][0], images)
        node_of = torch.zeros_like(labels)
        penalties = []
        for depth, directions in enumerate(self.splits):
            members = functional.one_hot(node_of, 2**depth).float()
            projections = features.permute(0, 2, 3, 1).flatten(1) @ directions * members
            phi = (projections - projections.sum(0) / members.sum(0)) * members
            penalties.append(node_losses(phi, members))
            node_of = 2 * node_of + (phi.sum(1) < 0)
            features = self.level(depth + 1, functional.dropout(features, self.dropout), node_of)
        return functional.cross_entropy(self.head(features.flatten(1)), labels) + BETA * sum(
            penalties
        )


def training_step(
    tree: Tree,
    images: torch.Tensor,
    layout: torch.memory_format,
    compiled: bool = False,
    graphed: bool = False,
) -> Callable[[], object]:
    """With `graphed`, the whole step is one CUDA graph, which only the masked tree allows."""
    for convolution in tree.convolutions.parameters():
        if convolution.dim() == 4:
            convolution.data = convolution.data.to(memory_format=layout)
    optimiser = torch.optim.SGD(
        tree.parameters(), lr=1e-6, momentum=0.9, weight_decay=5e-4, fused=True
    )
    images = images.to(memory_format=layout)
    labels = torch.arange(len(images), device=images.device) % CLASSES

    model = torch.compile(tree) if compiled else tree

    def step() -> torch.Tensor:
        optimiser.zero_grad()
        loss: torch.Tensor = model(images, labels)
        torch.autograd.backward(loss)
        optimiser.step()
        return loss.detach()

    run = as_graph(step) if graphed else step
    return lambda: run().item()


def inference_step(tree: Tree, image: torch.Tensor, compiled: bool) -> Callable[[], torch.Tensor]:
    """One image down its own branch of a tree that is not masked. Channels come last, which halves
    the time."""
    tree.requires_grad_(False)
    for weight in tree.convolutions.parameters():
        if weight.dim() == 4:
            weight.data = weight.data.to(memory_format=torch.channels_last)
    image = image.to(memory_format=torch.channels_last)
    directions = [[direction.contiguous() for direction in split.T] for split in tree.splits]
    hidden, logits = tree.head[1], tree.head[4]

    def infer() -> torch.Tensor:
        features, node = block(tree.levels[0][0], image), 0
        for depth, level in enumerate(tree.levels[1:]):
            side = features.permute(0, 2, 3, 1).flatten() @ directions[depth][node]
            node = 2 * node + (1 if side.item() < 0 else 0)
            features = block(level[node], features)
        return logits(hidden(features.flatten()).relu_())

    step: Callable[[], torch.Tensor] = torch.inference_mode()(
        torch.compile(infer) if compiled else infer
    )
    return step
