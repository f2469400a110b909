"""Convolutional nets in float64, by plain loops and SciPy. It imports nothing of ours."""

import numpy as np
import pytest
from scipy import signal, special

POOLINGS = {
    "max": lambda window: window.max((1, 2)),
    "mean": lambda window: window.mean((1, 2)),
    "rms": lambda window: np.sqrt((window**2).mean((1, 2)) + 1e-12),
}


def layer(weights, x):
    """tanh, whose smoothness suits finite differences, of a convolution or a dense product."""
    kernel = weights["kernel"]
    if kernel.ndim == 2:
        return np.tanh(x.reshape(len(x), 1, 1, -1) @ kernel + weights["bias"])
    return np.tanh(convolution(weights, x, len(kernel) // 2))


def convolution(weights, x, margin, stride=1):
    kernel = weights["kernel"]
    padded = np.pad(x, [(0, 0), (margin, margin), (margin, margin), (0, 0)])
    maps = [
        signal.correlate(padded, kernel[None, ..., channel], "valid", "direct")
        for channel in range(kernel.shape[3])
    ]
    return np.concatenate(maps, axis=3)[:, ::stride, ::stride] + weights.get("bias", 0)


def pool(h, rows, columns, how):
    cells = [
        [POOLINGS[how](h[:, i : i + rows, j : j + columns]) for j in range(0, h.shape[2], columns)]
        for i in range(0, h.shape[1], rows)
    ]
    return np.transpose(cells, (2, 0, 1, 3))


def standardize(x, groups=1):
    axes = {"axis": (1, 2, 3), "keepdims": True}
    parts = np.split(x, groups, axis=3)
    return np.concatenate([(p - p.mean(**axes)) / np.sqrt(p.var(**axes) + 1e-12) for p in parts], 3)


def group_scores(h, classes, power):
    return np.stack([(group**power).mean((1, 2, 3)) for group in np.split(h, classes, 3)], 1)


def energy_scores(h, head, grid, root):
    rms = pool(h, -(-h.shape[1] // grid), -(-h.shape[2] // grid), "rms")
    return (rms if root else rms**2).reshape(len(h), -1) @ head


def shortcut(h, x):
    below = x.reshape(*h.shape[:3], -1)
    return standardize(h) + below[..., np.arange(h.shape[3]) % below.shape[3]]


def cross_entropy(logits, labels, smoothing=0):
    surprises = -special.log_softmax(logits, axis=1)
    of_labels = surprises[np.arange(len(labels)), labels].mean()
    return (1 - smoothing) * of_labels + smoothing * surprises.mean()


def slope(loss, array, direction):
    """The derivative of `loss()` as `array` moves along `direction`."""
    start, losses = array.copy(), []
    for step in (1e-6, -1e-6):
        array[...] = start + step * direction
        losses.append(loss())
    array[...] = start
    return (losses[0] - losses[1]) / 2e-6


def assert_slopes(loss, weights, gradients):
    random = np.random.default_rng(0)
    for name, gradient in gradients.items():
        if isinstance(gradient, dict):
            assert_slopes(loss, weights[name], gradient)
            continue
        for direction in random.normal(size=(3, *gradient.shape)):
            expected = slope(loss, weights[name], direction)
            assert np.sum(gradient * direction) == pytest.approx(expected, rel=1e-3, abs=2e-6)
