"""What the first layer looks for."""

import math
from collections.abc import Mapping

import numpy as np
from matplotlib.figure import Figure

from ff_jax.data.dataset import Task
from ff_jax.plots.style import plain

_COLUMNS, _MOST_UNITS, _MOST_NAMED_FEATURES = 12, 48, 40


def input_kernel(weights: Mapping[str, np.ndarray], task: Task) -> tuple[str, np.ndarray] | None:
    """The first of a module's kernels, however deep, whose shape fits the model's input."""
    for name, array in weights.items():
        is_dense = array.shape[:-1] == (math.prod(task.input_shape),)
        is_conv = task.has_images and array.shape[2:-1] == task.input_shape[2:]
        if name.rpartition("/")[2] == "kernel" and (is_dense or is_conv):
            return name, array.astype(np.float32)
    return None


def filters(kernel: np.ndarray, task: Task, hidden_prefix: int = 0) -> Figure:
    """The units of largest norm. The first `hidden_prefix` inputs, a label, are blanked."""
    units = _largest(kernel.T * (np.arange(len(kernel)) >= hidden_prefix))
    return _as_images(units, task.input_shape) if task.has_images else _as_matrix(units, task)


def conv_filters(kernel: np.ndarray) -> Figure:
    return _as_images(_largest(kernel.reshape(-1, kernel.shape[-1]).T), kernel.shape[:-1])


def _largest(units: np.ndarray) -> np.ndarray:
    return units[np.argsort(-np.linalg.norm(units, axis=1))[:_MOST_UNITS]]


def _as_images(units: np.ndarray, image_shape: tuple[int, ...]) -> Figure:
    height, width, channels = image_shape
    reach = np.quantile(np.abs(units), 0.995, axis=1, keepdims=True)
    tiles = np.clip(units / np.maximum(reach, 1e-12), -1, 1).reshape(-1, height, width, channels)
    tiles = tiles if channels == 3 else tiles.mean(-1, keepdims=True)
    columns = min(_COLUMNS, len(tiles))
    gaps = [(0, -len(tiles) % columns), (1, 1), (1, 1), (0, 0)]
    tiles = np.pad(tiles, gaps, constant_values=1 if channels == 3 else np.nan)
    sheet = np.vstack(
        [np.hstack(list(row)) for row in tiles.reshape(-1, columns, *tiles.shape[1:])]
    )
    shape = np.clip(sheet.shape[0] / sheet.shape[1], 0.1, 1.5)
    figure = Figure(figsize=(8.4, 8.4 * shape), layout="constrained")
    axes = figure.add_subplot()
    axes.imshow((sheet + 1) / 2, cmap="RdBu_r", vmin=0, vmax=1, interpolation="none")
    axes.set_axis_off()
    return figure


def _as_matrix(units: np.ndarray, task: Task) -> Figure:
    count, reach = units.shape[1], np.abs(units).max()
    figure = Figure(
        figsize=(8.4, 1.2 + 0.2 * min(count, _MOST_NAMED_FEATURES)), layout="constrained"
    )
    axes = figure.add_subplot(xlabel="Unit, by falling norm", ylabel="Feature")
    image = axes.imshow(units.T, cmap="RdBu_r", vmin=-reach, vmax=reach, aspect="auto")
    if count <= _MOST_NAMED_FEATURES:
        axes.set_yticks(range(count), [plain(name, 25) for name in task.features or range(count)])
    figure.colorbar(image, label="Weight", aspect=10)
    return figure
