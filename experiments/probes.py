"""Pieces of work for the benchmark, each run in a process of its own.

Usage: python -m experiments.probes NAME ARGUMENT ... Each prints `epoch` lines to be timed by.
"""

import os
import sys
from pathlib import Path
from typing import Any

import flax.linen as nn
import jax
import numpy as np
import pyarrow as pa
from PIL import Image
from pyarrow import csv

import ff_jax
from ff_jax.cli.console import Console
from ff_jax.devices import compiler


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


def write_noise(path: str, examples: str, classes: str, *shape: str) -> None:
    """Random bytes and labels, with a tiny test part."""
    inputs = np.random.default_rng(0).integers(0, 256, (int(examples), *map(int, shape)), np.uint8)
    labels = np.arange(len(inputs)) % int(classes)
    np.savez(path, x_train=inputs, y_train=labels, x_test=inputs[:100], y_test=labels[:100])


def write_scaled(preset: str, path: str, source: str = "mnist") -> None:
    """A preset's data as flat, scaled floats, for the PyTorch peers."""
    dataset = ff_jax.load_dataset(ff_jax.resolve(preset, {"data.source": source}))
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


class Residual(nn.Module):
    features: int

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        inner = nn.relu(nn.Conv(self.features, (3, 3), strides=2)(x))
        return nn.Conv(self.features, (3, 3))(inner) + nn.Conv(self.features, (1, 1), strides=2)(x)


def stack(name: str) -> None:
    """Trains Flax's own layers, or the same net of built-in ones."""
    models = {
        "mlp": ff_jax.MLP((500, 500)),
        "dense": ff_jax.Stack((nn.Dense(500), nn.Dense(500))),
        "conv_net": ff_jax.ConvNet(channels=(32, 64)),
        "conv": ff_jax.Stack((nn.Conv(32, (3, 3)), nn.Conv(64, (3, 3))), pools=(2,)),
        "residual": ff_jax.Stack((Residual(16), Residual(32))),
    }
    model = models[name.removesuffix("_by_hand")]
    config = ff_jax.Config(model=model, rule=ff_jax.Backprop(), batch_size=100, epochs=10)
    images, labels = ff_jax.load_dataset("ff").train.take(slice(6000))
    if name in ("mlp", "dense"):
        images = images.reshape(len(images), -1)
    np.savez("digits.npz", x_train=images, y_train=labels, x_test=images[:10], y_test=labels[:10])
    config = config.replace(data=ff_jax.Data("digits.npz"))
    if name.endswith("_by_hand"):
        own_loop(config, "10")
    else:
        ff_jax.train(config, monitor=Console())


def own_loop(config: str | ff_jax.Config, epochs: str) -> None:
    """Calls the public step from Python, on batches in order."""
    dataset, key = ff_jax.load_dataset(config), jax.random.key(0)
    state = ff_jax.init_state(config, dataset)
    size = state.learner.plan.batch_size
    for epoch in range(int(epochs)):
        for start in range(0, dataset.sizes["train"], size):
            state, _ = ff_jax.step(state, dataset.train.take(slice(start, start + size)), key)
        jax.block_until_ready(state)
        print(f"epoch {epoch}")


def step_memory(preset: str, *depths: str) -> None:
    print(*(step_mib(ff_jax.resolve(preset).rule, int(depth)) for depth in depths))


def step_mib(rule: ff_jax.Rule, depth: int) -> int:
    """XLA's own count of one step's working memory, at width 256 and batch 8192."""
    model = ff_jax.MLP((256,) * depth, normalization="rms")
    config = ff_jax.Config(rule=rule, model=model, batch_size=8192)
    dataset = ff_jax.load_dataset(config)
    state, batch = ff_jax.init_state(config, dataset), dataset.train.take(slice(8192))
    step = compiler.jit(ff_jax.step, state.learner)
    compiled = step.lower(state, batch, jax.random.key(0)).compile()
    return getattr(compiled.memory_analysis(), "temp_size_in_bytes", 0) >> 20


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
