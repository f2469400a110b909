"""The PyTorch peer of `configs/backprop.py`: fused Adam, with all data in memory.

Usage: python torch_mlp.py DATA.npz EPOCHS BATCH WIDTH [WIDTH ...]. Prints a line per epoch.
"""

import itertools
import sys

import numpy as np
import torch
from torch import nn


def main(path: str, epochs: int, batch_size: int, *widths: int) -> None:
    with np.load(path) as arrays:
        data = {name: torch.from_numpy(array) for name, array in arrays.items()}
    inputs, targets = data["train_inputs"], data["train_targets"].long()
    sizes = itertools.pairwise((inputs.shape[1], *widths, int(targets.max()) + 1))
    model = nn.Sequential(*[part for pair in sizes for part in (nn.Linear(*pair), nn.ReLU())][:-1])
    adam = torch.optim.Adam(model.parameters(), lr=1e-3, fused=True)
    for epoch in range(1, epochs + 1):
        for batch in torch.randperm(len(inputs)).split(batch_size):
            adam.zero_grad()
            nn.functional.cross_entropy(model(inputs[batch]), targets[batch]).backward()
            adam.step()
        with torch.inference_mode():
            wrong = model(data["test_inputs"]).argmax(1) != data["test_targets"]
        print(f"epoch {epoch}, test error {100 * wrong.float().mean():.2f}%")


if __name__ == "__main__":
    main(sys.argv[1], *map(int, sys.argv[2:]))
