"""Scores the test images as the original perceptron does: a full pass for each of ten labels.

Usage: python torch_scoring.py DATA.npz REPEATS. Prints a line per repeat.
"""

import sys

import numpy as np
import torch


@torch.inference_mode()
def main(path: str, repeats: int) -> None:
    with np.load(path) as arrays:
        images = torch.from_numpy(arrays["test_inputs"])
    layer = torch.nn.Linear(784, 125)
    for repeat in range(1, repeats + 1):
        scores = []
        for code in torch.eye(10):
            labelled = images.clone()
            labelled[:, :10] = torch.lerp(images.min(), images.max(), code)
            scores.append(layer(labelled).relu().square().mean(1))
        print(f"epoch {repeat}", int(torch.stack(scores).argmax(0).sum()))


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
