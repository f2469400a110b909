"""Where negative examples come from."""

import jax

from ff_jax import randomness
from ff_jax.data.dataset import Batch, Task
from ff_jax.part import Part


class Negatives(Part):
    def __call__(self, task: Task, batch: Batch, key: jax.Array) -> Batch:
        """Returns a negative per example. Handing back `batch.inputs` itself saves a product."""
        raise NotImplementedError


class UniformLabel(Negatives):
    """The same input with one of the wrong labels, each as likely as the others."""

    def __call__(self, task: Task, batch: Batch, key: jax.Array) -> Batch:
        offsets = 1 + randomness.integers(key, batch.targets.shape, task.outputs - 1)
        return Batch(batch.inputs, (batch.targets + offsets) % task.outputs)
