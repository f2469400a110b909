"""Wrote the run folders beside it, under ff_jax 0.1.0 (aa70df1): python write.py

Each case is finished in NAME and stopped halfway in NAME-unfinished. scores.npz holds what 0.1.0
predicted with each for the first test examples, and the inputs. The data is made up.
"""

import contextlib
import shutil
from pathlib import Path

import numpy as np
import stored_parts
from PIL import Image

import ff_jax as ff
from ff_jax.training import pace

DATA = Path("/data")  # Where the configs say that the data is. A copy is kept in ./data.
random = np.random.default_rng(0)


def images(count, shape=(7, 5)):
    labels = np.arange(count) % 3
    pixels = random.integers(0, 120, (count, *shape))
    pixels[np.arange(count), 1 + 2 * labels] += 135
    return pixels.astype(np.uint8), labels


def table(name, header, rows):
    (DATA / name).write_text("".join(",".join(map(str, row)) + "\n" for row in [header, *rows]))


def write_data():
    (x, y), (x_test, y_test) = images(90), images(21)
    np.savez(DATA / "images.npz", x_train=x, y_train=y, x_test=x_test, y_test=y_test)
    colour, labels = images(30, (12, 12, 3))
    np.savez(DATA / "channels_first.npz", x_train=colour.transpose(0, 3, 1, 2), y_train=labels)
    for i in range(15):
        for folder, image in (("folder", x[i]), ("deep", x[i].astype(np.uint16) * 16)):
            (DATA / folder / "abc"[y[i]]).mkdir(parents=True, exist_ok=True)
            Image.fromarray(image).save(DATA / folder / "abc"[y[i]] / f"{i}.png")
    values = (random.normal(size=(60, 2)) + np.arange(60)[:, None] % 3).round(2).tolist()
    rows = [[*row, ("rose", "iris", "lily")[i % 3]] for i, row in enumerate(values)]
    table("flowers.csv", ["a", "b", "label"], rows)
    table("row_id.csv", ["Id", "a", "b", "label"], [[i, *row] for i, row in enumerate(rows)])
    table("copies.csv", ["a", "b", "label"], rows[:15] * 4)
    table("prices.csv", ["a", "b", "target"], [[a, b, round(a * b, 2)] for a, b in values])


def cases():
    dense = {"model.widths": (6, 5), "min_epoch_examples": 1, "augment.min_side": 0}
    conv = dense | {"model.channels": (3, 6), "model.pools": (2, 1), "model.widths": (6,)}
    every_layer = {"rule.score_layers": "all", "model.kernel_sizes": 3}
    yield "ff", "ff", {"model.widths": (37,)}
    yield "hinton", "hinton", dense | {"data.validation": 12}
    yield "symba", "symba", dense | {"rule.normalization": "layer"}
    yield "unsupervised", "unsupervised", dense | {"stage_epochs": (3,)}
    yield "recurrent", "recurrent", dense
    yield "ff_fast", "ff_fast", dense
    yield "mono_forward", "mono_forward", dense | {"model.dropout": 0.1}
    yield "backprop", "backprop", dense
    yield "conv", "conv_best", conv | every_layer
    frozen = {"rule.head.frozen": True, "rule.score_layers": "validated", "data.validation": 12}
    yield "conv_frozen", "conv", conv | frozen
    yield "conv_groups", "conv", conv | {"rule.head.type": "ChannelGroups"}
    yield (
        "conv_backprop",
        "conv",
        conv | {"rule": ff.Backprop(None, "identity", True, "layer", True)},
    )
    yield (
        "conv_ff",
        "conv",
        conv | {"rule": ff.ForwardForward(ff.LabelVectors(), readout="assists")},
    )
    yield "conv_recurrent", "conv", conv | {"rule": ff.Recurrent(trained_iterations=(1, 2))}
    yield "own_goodness", "ff", dense | {"rule.goodness": stored_parts.SumAbs()}
    yield "own_rule", "conv", conv | {"rule": stored_parts.LocalHeads()}
    yield "xor", "xor", {"data.source": "xor"}
    for name in ("flowers.csv", "row_id.csv", "copies.csv", "channels_first.npz", "folder", "deep"):
        yield Path(name).stem, "ff_fast", dense | {"data.source": DATA / name, "model.widths": 4}
    yield "prices", "backprop", dense | {"data.source": DATA / "prices.csv"}


class StopHalfway(ff.Monitor):
    epochs = 0

    def advance(self, epochs):
        self.epochs += epochs

    def should_stop(self):
        return self.epochs >= 2


if __name__ == "__main__":
    write_data()
    pace.next_stop = lambda plan, position, _: position + 1
    shared = {"data.source": DATA / "images.npz", "epochs": 4, "batch_size": 30, "log.every": 1}
    expected = {}
    for name, preset, changes in cases():
        config = ff.resolve(preset, shared | changes)
        ff.train(config, name)
        with contextlib.suppress(ff.Interrupted):
            ff.train(config, f"{name}-unfinished", monitor=StopHalfway())
        inputs = expected[f"{name}/inputs"] = ff.load_dataset(config).test.inputs[:8]
        for folder in (name, f"{name}-unfinished"):
            expected[f"{folder}/scores"] = ff.load(folder).scores(inputs)
            Path(folder, "curves.png").unlink(missing_ok=True)
    ff.train_many([ff.resolve("xor", {"epochs": 20, "seed": seed}) for seed in (0, 1)], "sweep")
    np.savez("scores.npz", **expected)
    shutil.copytree(DATA, "data")
