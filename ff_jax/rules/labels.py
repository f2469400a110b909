"""How a label enters the first layer."""

import math

import jax
import jax.numpy as jnp

from ff_jax.data.dataset import Task
from ff_jax.errors import InputError
from ff_jax.models.dense import Dense
from ff_jax.part import Part


class LabelInput(Part):
    def check_fit(self, task: Task) -> None:
        """Raises `InputError` if the labels cannot enter this way."""

    def __call__(self, task: Task, layer: Dense, inputs: jax.Array, codes: jax.Array) -> jax.Array:
        """The first layer's pre-activations for each input under k labels.

        inputs [batch, features], one-hot codes [k, batch or 1, classes] -> [k, batch, width]
        """
        raise NotImplementedError


class FirstPixels(LabelInput):
    """Overwrites the first pixels with the one-hot label.

    `on` and `off` are scaled values. None means the greatest and the least training input.
    """

    on: float | None = None
    off: float | None = None

    def check_fit(self, task: Task) -> None:
        if not task.has_images or task.outputs >= math.prod(task.input_shape):
            raise InputError(
                f"rule.label.type=FirstPixels would write {task.outputs} classes over real "
                f"features of shape {task.input_shape}. Use images, or rule.type=Backprop."
            )

    def __call__(self, task: Task, layer: Dense, inputs: jax.Array, codes: jax.Array) -> jax.Array:
        on = task.high if self.on is None else self.on
        off = task.low if self.off is None else self.off
        # The product is linear, so the image's share is computed once for all k labels.
        image = jnp.where(jnp.arange(inputs.shape[1]) < task.outputs, 0, inputs)
        from_image, from_label = layer.project(image, off + (on - off) * codes)
        return layer.add_bias(from_image) + from_label
