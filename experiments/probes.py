"""Pieces of work for the benchmark, each run in a process of its own.

Usage: python -m experiments.probes NAME ARGUMENT ... Each prints `epoch` lines to be timed by.
"""

import os
import sys
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from PIL import Image
from pyarrow import csv

import ff_jax


def write_mnist(folder: str, rows: str) -> None:
    """MNIST's training part, cut or repeated to `rows`, as an NPZ, a CSV and (a tenth) images."""
    inputs, labels = ff_jax.load_dataset("ff").train.take(np.arange(int(rows)) % 60_000)
    np.savez(Path(folder, "mnist.npz"), x_train=inputs, y_train=labels)
    columns = {f"pixel{i}": column for i, column in enumerate(inputs.reshape(len(inputs), -1).T)}
    csv.write_csv(pa.table({"label": labels, **columns}), Path(folder, "mnist.csv"))
    for i in range(len(inputs) // 10):
        Path(folder, "images", str(labels[i])).mkdir(parents=True, exist_ok=True)
        Image.fromarray(inputs[i, ..., 0]).save(Path(folder, "images", str(labels[i]), f"{i}.png"))
    os.sync()  # Or the disk would still be busy while loading is timed.


def write_scaled(preset: str, path: str) -> None:
    """A preset's data as flat, scaled floats, for the PyTorch peers."""
    dataset = ff_jax.load_dataset(preset)
    arrays: dict[str, Any] = {}
    for split, (inputs, targets) in dataset.splits.items():
        scaled = (inputs - dataset.task.mean) / dataset.task.std
        arrays |= {f"{split}_inputs": scaled.reshape(len(inputs), -1), f"{split}_targets": targets}
    np.savez(path, **arrays)


def load(source: str) -> None:
    config = ff_jax.Config(data=ff_jax.Data(source, image_shape=(28, 28)))
    print("epoch 0")
    ff_jax.load_dataset(config)
    print("epoch 1")


def score(run: str, repeats: str) -> None:
    model, images = ff_jax.load(run), ff_jax.load_dataset("ff").test.inputs
    for repeat in range(int(repeats)):
        model.scores(images)
        print(f"epoch {repeat}")


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
