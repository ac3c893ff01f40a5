"""A small convolutional network, and Fashion-MNIST as Debian's dataset-fashion-mnist has it."""

import gzip
import os
from pathlib import Path

import torch
from torch import nn

DATA = Path(os.environ.get("FASHION_MNIST", "/usr/share/datasets/fashion-mnist"))


def network(width: int) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(1, width, 5, stride=2),
        nn.ReLU(),
        nn.Conv2d(width, 2 * width, 3, stride=2),
        nn.ReLU(),
        nn.Flatten(),
        nn.Linear(2 * width * 5 * 5, 10),
    )


def first_of(part: str, count: int) -> tuple[torch.Tensor, torch.Tensor]:
    """The images and labels of "train" or "t10k"."""

    def read(name: str, header: int, size: int) -> torch.Tensor:
        with gzip.open(DATA / f"{part}-{name}-ubyte.gz") as file:
            return torch.frombuffer(bytearray(file.read(header + size)[header:]), dtype=torch.uint8)

    images = read("images-idx3", 16, count * 28 * 28).reshape(count, 1, 28, 28) / 255
    return images, read("labels-idx1", 8, count).long()
