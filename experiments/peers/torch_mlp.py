"""The PyTorch peer of `configs/backprop.py`: 784-500-500-10, fused Adam, all data in memory.

Usage: python torch_mlp.py DATA.npz EPOCHS. Prints a line per epoch.
"""

import sys

import numpy as np
import torch
from torch import nn


def main(path: str, epochs: int) -> None:
    with np.load(path) as arrays:
        data = {name: torch.from_numpy(array) for name, array in arrays.items()}
    inputs, targets = data["train_inputs"], data["train_targets"].long()
    model = nn.Sequential(
        nn.Linear(784, 500), nn.ReLU(), nn.Linear(500, 500), nn.ReLU(), nn.Linear(500, 10)
    )
    adam = torch.optim.Adam(model.parameters(), lr=1e-3, fused=True)
    for epoch in range(1, epochs + 1):
        for batch in torch.randperm(len(inputs)).split(128):
            adam.zero_grad()
            nn.functional.cross_entropy(model(inputs[batch]), targets[batch]).backward()
            adam.step()
        with torch.inference_mode():
            wrong = model(data["test_inputs"]).argmax(1) != data["test_targets"]
        print(f"epoch {epoch}, test error {100 * wrong.float().mean():.2f}%")


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
