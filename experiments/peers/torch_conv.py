"""The PyTorch peer of `configs/conv.py`: the same local rule, channels-last, with data in memory.

Usage: python torch_conv.py DATA.npz EPOCHS CHANNELS ... Prints a line per epoch.
"""

import math
import sys

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import (
    affine_grid,
    avg_pool2d,
    cross_entropy,
    grid_sample,
    interpolate,
    layer_norm,
    max_pool2d,
)

POOLS, GRID = (2, 1, 2, 1), 4


class Layer(nn.Module):
    def __init__(self, inputs: int, channels: int, pool: int) -> None:
        super().__init__()
        self.conv, self.pool = nn.Conv2d(inputs, channels, 3, padding=1), pool
        self.head = nn.Linear(GRID**2 * channels, 10, bias=False)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """The logits, and what the layer passes on."""
        h = self.conv(x).relu_()
        cell = math.ceil(h.shape[-1] / GRID)
        energy = avg_pool2d(h.square(), cell, ceil_mode=True)
        logits = self.head((energy + 1e-12).sqrt().permute(0, 2, 3, 1).flatten(1))
        pooled = max_pool2d(h.detach(), self.pool) if self.pool > 1 else h.detach()
        stored = pooled.permute(0, 2, 3, 1)  # The order in memory, so nothing is copied.
        return logits, layer_norm(stored, stored.shape[1:], eps=1e-12).permute(0, 3, 1, 2)


def warp(images: Tensor) -> Tensor:
    """`ff_jax.Warp`'s defaults, in units of half the image's side."""
    count, pixel = len(images), 2 / images.shape[-1]
    matrix = torch.eye(2) + 0.09 * torch.randn(count, 2, 2)
    move = torch.empty(count, 2, 1).uniform_(-1.5 * pixel, 1.5 * pixel)
    grid = affine_grid(torch.cat([matrix, move], 2), images.shape, align_corners=False)
    field = interpolate(0.8 * pixel * torch.randn(count, 2, 5, 5), images.shape[2:], mode="bicubic")
    return grid_sample(images, grid + field.permute(0, 2, 3, 1), align_corners=False)


def read(path: str, split: str) -> tuple[Tensor, Tensor]:
    with np.load(path) as arrays:
        images = torch.from_numpy(arrays[f"{split}_inputs"]).reshape(-1, 28, 28, 1)
        return images.permute(0, 3, 1, 2), torch.from_numpy(arrays[f"{split}_targets"]).long()


@torch.no_grad()
def error(layers: nn.ModuleList, inputs: Tensor, targets: Tensor) -> float:
    wrong = 0
    for x, labels in zip(inputs.split(250), targets.split(250), strict=True):
        for layer in layers:
            logits, x = layer(x)
        wrong += int((logits.argmax(1) != labels).sum())
    return 100 * wrong / len(inputs)


def main(path: str, epochs: int, *channels: int) -> None:
    (inputs, targets), test = read(path, "train"), read(path, "test")
    layers = nn.ModuleList(map(Layer, (1, *channels), channels, POOLS))
    layers.to(memory_format=torch.channels_last)
    adam = torch.optim.AdamW(layers.parameters(), 1e-3, weight_decay=0.05, fused=True)
    for epoch in range(1, epochs + 1):
        for batch in torch.randperm(len(inputs)).split(125):
            adam.zero_grad()
            x, labels = warp(inputs[batch]), targets[batch]
            for layer in layers:
                logits, x = layer(x)
                cross_entropy(logits, labels).backward()
            adam.step()
        print(f"epoch {epoch}", f"error {error(layers, *test):.2f}%" if epoch % 4 == 0 else "")


if __name__ == "__main__":
    main(sys.argv[1], *map(int, sys.argv[2:]))
