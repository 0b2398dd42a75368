"""Trains a Grassmann head on a frozen timm ResNet, and saves them for use without PyTorch."""

import argparse
from pathlib import Path

import timm
import torch
from torch.utils.data import DataLoader, Subset, TensorDataset
from torchvision import datasets, transforms

from ccnn.nn import ClassBalance, GrassmannHead

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data", type=Path, help="has train/ and test/, with a folder for each class")
parser.add_argument("out", type=Path, help="gets model.onnx, and its backbone and head apart")
parser.add_argument("--size", type=int, default=448, help="of the images, 128 pixels or more")
parser.add_argument("--seed", type=int, default=0)
options = parser.parse_args()
options.out.mkdir(parents=True, exist_ok=True)

# With no classifier and no pooling, the backbone gives feature maps.
backbone = timm.create_model("resnet18.a1_in1k", pretrained=True, num_classes=0, global_pool="")
backbone.eval().requires_grad_(False).to(memory_format=torch.channels_last)
colours = transforms.Normalize(backbone.pretrained_cfg["mean"], backbone.pretrained_cfg["std"])
crop = [transforms.Resize(options.size), transforms.CenterCrop(options.size)]
prepare = transforms.Compose([*crop, transforms.ToTensor(), colours])
train, test = (datasets.ImageFolder(options.data / part, prepare) for part in ("train", "test"))
if train.classes != test.classes:
    parser.error("train/ and test/ must have the same classes")


def features(images: datasets.ImageFolder) -> tuple[torch.Tensor, torch.Tensor]:
    """The maps of the images, (n, c, h, w), and those of their mirror images."""
    both = [(backbone(x), backbone(x.flip(3))) for x, _ in DataLoader(images, 8)]
    return torch.cat([plain for plain, _ in both]), torch.cat([mirrored for _, mirrored in both])


torch.manual_seed(options.seed)
samples = TensorDataset(torch.cat(features(train)), torch.tensor(train.targets * 2))
balance = ClassBalance(train.targets * 2)
batches = DataLoader(Subset(samples, balance.indices), batch_size=32, shuffle=True)
head = GrassmannHead(backbone.num_features, len(train.classes))
head.start_from(batches)

epochs, optimiser = 5, torch.optim.Adam(head.parameters(), 3e-3)
schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0, epochs * len(batches))
for _ in range(epochs):
    for maps, labels in batches:
        optimiser.zero_grad()
        balance.loss(head(maps), labels).backward()
        optimiser.step()
        schedule.step()

head.requires_grad_(False).save(options.out / "head.safetensors", train.classes)
(plain, mirrored), truth = features(test), torch.tensor(test.targets)
right = ((head(plain) + head(mirrored)).argmax(1) == truth).double()
recalls = truth.bincount(right) / truth.bincount()
print(f"Test accuracy: {right.mean():.2%}, and as a mean over classes {recalls.mean():.2%}")
images, whole = torch.zeros(2, 3, options.size, options.size), torch.nn.Sequential(backbone, head)
for module, name in ((backbone, "backbone.onnx"), (whole.eval(), "model.onnx")):
    inputs = {"input_names": ["x"], "dynamic_shapes": [{0: "batch"}]}
    torch.onnx.export(module, (images,), options.out / name, external_data=False, **inputs)
