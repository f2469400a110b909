"""Where positive and negative examples come from."""

from collections.abc import Callable
from typing import ClassVar

import jax
import jax.numpy as jnp
import numpy as np

from ff_jax import randomness
from ff_jax.data.dataset import Batch, Task
from ff_jax.errors import InputError
from ff_jax.kernels import shared_product
from ff_jax.part import Count, NonNegative, Part

# Returns the model's present class scores [batch, classes]. It costs a pass, if it is called.
Scores = Callable[[], jax.Array]


class Pairs(Part, abstract=True):
    # Whether a negative is a wrong label. Otherwise it is a wrong input, and the label is neutral.
    relabels: ClassVar[bool] = True

    def pair(self, task: Task, batch: Batch, scores: Scores, key: jax.Array) -> tuple[Batch, Batch]:
        """Returns a positive and a negative per example. If they share inputs, so do products."""
        raise NotImplementedError

    def stacked(
        self, task: Task, batch: Batch, scores: Scores, key: jax.Array
    ) -> tuple[jax.Array, jax.Array]:
        """Inputs [2 or 1, batch, features] and label codes [2, batch, classes]. Positives first."""
        positive, negative = self.pair(task, batch, scores, key)
        inputs = shared_product.stacked(positive.inputs, negative.inputs)
        codes = jax.nn.one_hot(jnp.stack([positive.targets, negative.targets]), task.outputs)
        if not self.relabels:
            codes = jnp.full_like(codes, 1 / task.outputs)
        return inputs.reshape(*inputs.shape[:2], -1), codes

    def metrics(self, layer: str, positive: jax.Array, negative: jax.Array) -> dict[str, jax.Array]:
        """Evaluation measures goodness under wrong labels. It has no wrong inputs to do so with."""
        if self.relabels:
            return {}
        return {
            f"{layer}/goodness_right": positive.mean(),
            f"{layer}/goodness_wrong": negative.mean(),
            f"{layer}/error_percent": 100 * (negative >= positive).mean(),
        }


class Negatives(Pairs, abstract=True):
    """The positive is the example itself."""

    def __call__(self, task: Task, batch: Batch, scores: Scores, key: jax.Array) -> Batch:
        """Returns a negative per example."""
        raise NotImplementedError

    def pair(self, task: Task, batch: Batch, scores: Scores, key: jax.Array) -> tuple[Batch, Batch]:
        return batch, self(task, batch, scores, key)


class UniformLabel(Negatives):
    """The same input with one of the wrong labels, each as likely as the others."""

    def __call__(self, task: Task, batch: Batch, scores: Scores, key: jax.Array) -> Batch:
        offsets = 1 + randomness.integers(key, batch.targets.shape, task.outputs - 1)
        return Batch(batch.inputs, (batch.targets + offsets) % task.outputs)


class HardLabel(Negatives):
    """The same input with a wrong label drawn from softmax(sharpness * scores)."""

    sharpness: NonNegative = 1.0

    def __call__(self, task: Task, batch: Batch, scores: Scores, key: jax.Array) -> Batch:
        is_right = jax.nn.one_hot(batch.targets, task.outputs, dtype=bool)
        logits = jnp.where(is_right, -jnp.inf, self.sharpness * scores())
        return Batch(batch.inputs, jax.random.categorical(key, logits))


class HybridImage(Negatives):
    """Patches of each image and of its neighbour in the batch, which is shuffled.

    The mask is random bits, blurred `blurs` times with [1/4, 1/2, 1/4] on each axis and cut at 1/2.
    """

    relabels: ClassVar[bool] = False

    blurs: Count = 6

    def __call__(self, task: Task, batch: Batch, scores: Scores, key: jax.Array) -> Batch:
        if not task.has_images:
            raise InputError("rule.negatives.type=HybridImage needs images. Use another config.")
        count, height, width, _ = batch.inputs.shape
        bits = jax.random.bernoulli(key, 0.5, (count, height, width)).astype(jnp.float32)
        mask = self._blur(height) @ bits @ self._blur(width).T > 0.5
        others = jnp.roll(batch.inputs, 1, axis=0)
        return Batch(jnp.where(mask[..., None], batch.inputs, others), batch.targets)

    def _blur(self, size: int) -> np.ndarray:
        """All the blurs along one axis as one matrix, with the edges repeated."""
        padded = np.pad(np.eye(size), [(1, 1), (0, 0)], mode="edge")
        once = (padded[:-2] + 2 * padded[1:-1] + padded[2:]) / 4
        return np.linalg.matrix_power(once, self.blurs).astype(np.float32)
