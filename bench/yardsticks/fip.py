"""Face identity-preserving features: a network learns to draw each face as seen from the front."""

import re
from collections.abc import Callable

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from yardsticks.parts import Array, Part

BATCH = 128


def frontal_faces(train: Part, pattern: str) -> Array:
    """For each training face, the first one of its person whose name has the pattern."""
    rows: dict[int, int] = {}
    for row, name in enumerate(train.names):
        if re.search(pattern, name):
            rows.setdefault(train.labels[row], row)
    for label, name in zip(train.labels, train.names, strict=False):
        if label not in rows:
            raise SystemExit(f"error: no image of the person in {name} matches --frontal {pattern}")
    if not rows:
        raise SystemExit("error: FIP finds the frontal faces by name, and these images have none")
    return train.faces[[rows[label] for label in train.labels]]


def levels(faces: Array) -> torch.Tensor:
    return torch.from_numpy(faces).float()[:, None] / 127.5 - 1


def shifted(images: torch.Tensor, most: int) -> torch.Tensor:
    """Each image moves by up to so many pixels and repeats its edge, as in ccnn's Loader."""
    count, _, side, _ = images.shape
    rows, columns = (
        (torch.arange(side) + torch.randint(-most, most + 1, (count, 1))).clamp(0, side - 1)
        for _ in range(2)
    )
    return images[torch.arange(count)[:, None, None], 0, rows[..., None], columns[:, None]][:, None]


def train_fip(
    train: Part, filters: tuple[int, int, int], frontal: str, steps: int, rate: float, seed: int
) -> tuple[Callable[[Array], Array], float]:
    """Returns what gives the last convolution's features of faces, and the final loss."""
    torch.manual_seed(seed)
    images, targets = levels(train.faces), levels(frontal_faces(train, frontal)).flatten(1)
    layers = []
    for inputs, outputs, kernel in zip((1, *filters), filters, (5, 5, 3), strict=False):
        convolution = nn.Conv2d(inputs, outputs, kernel, padding=int(kernel == 3))
        layers += [convolution, nn.MaxPool2d(2), nn.ReLU()]
    encoder = nn.Sequential(*layers, nn.Flatten()).to(memory_format=torch.channels_last)
    drawer = nn.Linear(encoder(images[:1]).shape[1], targets.shape[1])
    network = nn.Sequential(encoder, nn.Dropout(0.2), drawer)
    optimiser = torch.optim.AdamW(network.parameters(), rate, weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0, steps)
    losses = []
    for _ in range(steps):
        batch = torch.randperm(len(images))[:BATCH]
        drawn = network(shifted(images[batch], images.shape[2] // 16))
        loss = functional.mse_loss(drawn, targets[batch])
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
        losses.append(loss.item())

    def features(faces: Array) -> Array:
        with torch.no_grad():
            return np.concatenate([encoder(some).numpy() for some in levels(faces).split(BATCH)])

    return features, float(np.mean(losses[-20:]))
