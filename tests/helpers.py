"""Small data, small configs, and the commands in fresh processes."""

import gzip
import json
import os
import struct
import subprocess
import sys
import time
from pathlib import Path

import jax
import numpy as np
from PIL import Image

import ff_jax

ROOT = Path(__file__).parent.parent


def images(count, seed=0, classes=3, shape=(7, 5)):
    """Noisy bytes in which each class has a bright row of its own."""
    random = np.random.default_rng(seed)
    labels = random.permutation(np.arange(count) % classes)
    pixels = random.integers(0, 120, (count, *shape))
    pixels[np.arange(count), 1 + 2 * labels] += 135
    return pixels.astype(np.uint8), labels


def arrays(train=23, test=17):
    return images(train), images(test, seed=1)


def flowers(names=("rose", "iris", "lily"), spread=0.3):
    """A table of 150 rows under a header, with three features on different scales."""
    noise = np.random.default_rng(0).normal(0, spread, (150, 3))
    values = ((np.arange(150)[:, None] % 3 * [2, -1, 0] + noise) * [1, 100, 0.1]).round(2)
    rows = [[*row, names[i % 3]] for i, row in enumerate(values.tolist())]
    return [["length", "width", "mass", "label"], *rows]


def write_table(path, rows):
    Path(path).write_text("".join(",".join(map(str, row)) + "\n" for row in rows))
    return Path(path)


def write_images(folder, pixels, labels):
    for i, (image, label) in enumerate(zip(pixels, labels, strict=True)):
        Path(folder, str(label)).mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(Path(folder, str(label), f"{i:04}.png"))


def idx_bytes(array):
    header = struct.pack(f">4B{array.ndim}I", 0, 0, 8, array.ndim, *array.shape)
    return header + array.astype(np.uint8).tobytes()


def write_idx(folder, data, packed=False):
    folder.mkdir(parents=True, exist_ok=True)
    for prefix, (inputs, labels) in zip(("train", "t10k"), data, strict=True):
        for name, array in (("images-idx3", inputs), ("labels-idx1", labels)):
            contents = gzip.compress(idx_bytes(array)) if packed else idx_bytes(array)
            (folder / f"{prefix}-{name}-ubyte{'.gz' * packed}").write_bytes(contents)
    return folder


# On 2,103 examples an epoch has several chunks and a short last batch.
SMALL = {
    "epochs": 4,
    "model.widths": (37,),
    "augment.shift": (0, 1),
    "rule.contrast.threshold": 2.0,
    "optimizer.learning_rate": 0.003,
}


def small(source, **changes):
    """`ff.py` cut down. In `changes`, two underscores stand for a dot."""
    changes = {path.replace("__", "."): value for path, value in changes.items()}
    return ff_jax.resolve("ff", {**SMALL, "data.source": source, **changes})


def shrunk(preset, **changes):
    """A preset at its own depth, in float32, with narrow layers of unequal widths."""
    config = ff_jax.resolve(preset)
    sizes = {"model.widths": (40, 9, 12, 11)[: len(config.model.widths)]}
    if isinstance(config.model, ff_jax.ConvNet):
        sizes["model.channels"] = tuple(np.resize((6, 3, 9), len(config.model.channels)))
    return ff_jax.resolve(
        config,
        {
            **sizes,
            "data.validation": 0,
            "min_epoch_examples": 1,
            "augment.min_side": 0,
            "stage_epochs": (),
            "precision": "float32",
            **changes,
        },
    )


def small_flags(source):
    return ["--config=ff", f"--config.data.source={source}"] + [
        f"--config.{path}={value}" for path, value in SMALL.items()
    ]


def start(*arguments, module="main", env=None, **options):
    paths = os.pathsep.join(
        [str(ROOT), str(ROOT / "tests"), *filter(None, [os.getenv("PYTHONPATH")])]
    )
    entry = ["-m", f"ff_jax.{module}"] if module else []
    return subprocess.Popen(
        [sys.executable, *entry, *map(str, arguments)],
        env={**os.environ, "PYTHONPATH": paths, **(env or {})},
        text=True,
        **{"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, **options},
    )


def finish(process, status=0):
    try:
        output, _ = process.communicate(timeout=300)
    finally:
        process.kill()
    assert process.returncode == status, output
    assert "Traceback" not in output
    return output


def command(*arguments, status=0, **options):
    return finish(start(*arguments, **options), status)


def wait_for(condition, *processes):
    deadline = time.monotonic() + 120
    while not condition():
        if all(each.poll() is not None for each in processes) or time.monotonic() > deadline:
            for process in processes:
                process.kill()
            raise AssertionError([process.communicate()[0] for process in processes])
        time.sleep(0.005)


def read_json(path):
    return json.loads(path.read_text())


def untimed(rows):
    return [{name: value for name, value in row.items() if name != "seconds"} for row in rows]


def snapshot(folder):
    files = [path for path in folder.rglob("*") if path.is_file()]
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in files}


def assert_trees_close(actual, expected, atol=1e-5):
    jax.tree.map(lambda a, e: np.testing.assert_allclose(a, e, 1e-4, atol), actual, expected)


class StopAfter(ff_jax.Monitor):
    """Asks for a stop after that many calls of the compiled loop, and keeps the notes."""

    def __init__(self, calls=np.inf):
        self.calls, self.notes = calls, []

    def note(self, text):
        self.notes.append(text)

    def advance(self, epochs):
        self.calls -= 1

    def should_stop(self):
        return self.calls <= 0
