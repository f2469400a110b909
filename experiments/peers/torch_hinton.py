"""The PyTorch peer of `configs/hinton.py`: the same maths, with all data in memory.

Usage: python torch_hinton.py DATA.npz EPOCHS. Prints a line per epoch, and like the preset it
evaluates by goodness every fifth.
"""

import itertools
import sys

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, one_hot, rms_norm, softplus

WIDTH = 1000


class Net(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        sizes = itertools.pairwise((784, WIDTH, WIDTH, WIDTH))
        self.layers = nn.ModuleList(nn.Linear(*pair) for pair in sizes)
        for layer in self.layers:
            nn.init.normal_(layer.weight, std=layer.in_features**-0.5)
            nn.init.zeros_(layer.bias)
        self.readout = nn.Parameter(torch.zeros(2 * WIDTH, 10))
        self.means = torch.full((3, WIDTH), 0.5)

    def forward(self, images: Tensor, codes: Tensor) -> list[tuple[Tensor, Tensor]]:
        h, layers = torch.cat([codes, images[:, 10:]], 1), []
        for layer in self.layers:
            z = layer(normalized(h.detach()))
            h = z.relu()
            layers.append((z, h))
        return layers

    def loss(self, images: Tensor, labels: Tensor) -> Tensor:
        count, right = len(images), one_hot(labels, 10)
        with torch.no_grad():
            neutral = self(images, torch.full((count, 10), 0.1))
        logits = torch.cat([normalized(h) for _, h in neutral[1:]], 1) @ self.readout
        odds = logits.detach().masked_fill(right.bool(), -torch.inf).softmax(1)
        codes = torch.cat([right, one_hot(odds.multinomial(1)[:, 0], 10)]).float()
        total = cross_entropy(logits, labels)
        for mean, (z, h) in zip(self.means, self(images.repeat(2, 1), codes), strict=True):
            good, bad = (h.square().sum(1) - WIDTH).split(count)
            mean.lerp_(h[:count].detach().mean(0), 0.1)
            total = total + 0.5 * (softplus(-good) + softplus(bad)).mean()
            total = total + 0.03 * ((mean - mean.mean()) * z[:count].mean(0)).sum()
        return total

    @torch.inference_mode()
    def error(self, images: Tensor, labels: Tensor) -> float:
        passes = (self(images, code.expand(len(images), 10)) for code in torch.eye(10))
        scores = [torch.stack([h.square().sum(1) for _, h in p[1:]]).sum(0) for p in passes]
        return 100 * float((torch.stack(scores).argmax(0) != labels).float().mean())


def normalized(x: Tensor) -> Tensor:
    return rms_norm(x, x.shape[1:], eps=1e-12)


def main(path: str, epochs: int) -> None:
    with np.load(path) as arrays:
        data = {name: torch.from_numpy(array) for name, array in arrays.items()}
    inputs, targets = data["train_inputs"], data["train_targets"].long()
    net = Net()
    # The fused optimiser is PyTorch's fastest. Its decay sits inside the momentum, not outside.
    groups = [
        {"params": [layer.weight for layer in net.layers], "lr": 0.01, "weight_decay": 0.001},
        {"params": [layer.bias for layer in net.layers], "lr": 0.01},
        {"params": [net.readout], "lr": 0.1, "weight_decay": 0.003},
    ]
    sgd = torch.optim.SGD(groups, momentum=0.9, dampening=0.9, fused=True)
    for epoch in range(1, epochs + 1):
        for batch in torch.randperm(len(inputs)).split(100):
            sgd.zero_grad()
            net.loss(inputs[batch], targets[batch]).backward()
            sgd.step()
        splits = ("validation", "test") if epoch % 5 == 0 else ()
        errors = [net.error(data[f"{s}_inputs"], data[f"{s}_targets"]) for s in splits]
        print(f"epoch {epoch}", *(f"{error:.2f}%" for error in errors))


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
