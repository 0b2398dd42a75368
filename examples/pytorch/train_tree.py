"""Trains a conditional CNN in PyTorch, on the images of a CSV with path, label and split."""

import argparse
import csv
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageOps
from torch.nn import functional

from ccnn.nn import ConditionalCnn

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("manifest", type=Path, help="its splits are train and test")
parser.add_argument("model", type=Path, help="the file to write, which `predict` applies")
parser.add_argument("--steps", type=int, default=2000)
parser.add_argument("--seed", type=int, default=0)
options = parser.parse_args()

rows = list(csv.DictReader(options.manifest.read_text("utf-8-sig").splitlines()))
classes = sorted({row["label"] for row in rows})


def read(split: str) -> tuple[torch.Tensor, torch.Tensor]:
    """Grey images (n, 1, 32, 32) from 0 to 1, and their labels."""
    chosen = [row for row in rows if row["split"] == split]
    files = (Image.open(options.manifest.parent / row["path"]) for row in chosen)
    grey = (ImageOps.exif_transpose(file).convert("L") for file in files)
    pixels = np.stack([ImageOps.fit(image, (32, 32), Image.Resampling.BILINEAR) for image in grey])
    labels = [classes.index(row["label"]) for row in chosen]
    return torch.from_numpy(pixels)[:, None] / 255, torch.tensor(labels)


def varied(images: torch.Tensor) -> torch.Tensor:
    """Mirrored, zoomed, tilted, shifted, and lit from one side."""
    flip, zoom, tilt, x, y, *light = 2 * torch.rand(8, len(images)) - 1
    cos, sin = (0.15 * zoom).exp() * torch.stack([(0.175 * tilt).cos(), (0.175 * tilt).sin()])
    maps = torch.stack([cos * flip.sign(), -sin, x / 8, sin * flip.sign(), cos, y / 8], 1)
    grid = functional.affine_grid(maps.view(-1, 2, 3), images.shape, align_corners=False)
    moved = functional.grid_sample(images, grid, padding_mode="border", align_corners=False)
    lift, across, down = torch.stack(light).view(3, -1, 1, 1, 1)
    ramp = torch.linspace(-0.3, 0.3, 32)
    return (moved + 0.8 * lift * moved * (1 - moved)) * (1 + across * ramp + down * ramp[:, None])


torch.manual_seed(options.seed)
images, labels = read("train")
tree = ConditionalCnn(1, len(classes), ignore_exposure=True)
optimiser = torch.optim.AdamW(tree.parameters(), 0.01, weight_decay=0.3)
schedule = torch.optim.lr_scheduler.LambdaLR(
    optimiser, lambda step: min(10 * (step + 1) / options.steps, 1) * (1 - step / options.steps)
)
for step in range(options.steps):
    if step == options.steps // 4:
        tree.grow(images, labels)
    batch = torch.randperm(len(images))[:128]
    margins = 3.2 * functional.one_hot(labels[batch], len(classes))
    optimiser.zero_grad()
    functional.cross_entropy(tree(varied(images[batch])) - margins, labels[batch]).backward()
    optimiser.step()
    schedule.step()

tree.eval().requires_grad_(False).save(options.model, classes)
images, labels = read("test")
print(f"Test accuracy: {(tree(images).argmax(1) == labels).double().mean():.2%}")
