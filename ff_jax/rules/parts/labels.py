"""How a label enters the first layer."""

import math

import jax

from ff_jax.data.dataset import Task
from ff_jax.errors import InputError
from ff_jax.kernels.shared_product import overwritten
from ff_jax.nets.layer import Layer
from ff_jax.nets.normalization import inverse_root, normalize
from ff_jax.part import Part, Positive


class LabelInput(Part, abstract=True):
    def init(self, task: Task, width: int, key: jax.Array) -> dict[str, jax.Array]:
        """Any weights to add to the first layer's group. May refuse the task by `InputError`."""
        return {}

    def __call__(self, task: Task, layer: Layer, inputs: jax.Array, codes: jax.Array) -> jax.Array:
        """The first layer's pre-activations for each input under k labels.

        inputs [k or 1, batch, features], codes [k, batch or 1, classes] -> [k, batch, units]
        The weights from `init` are in `layer.weights`.
        """
        raise NotImplementedError


class FirstPixels(LabelInput):
    """Overwrites the first pixels with the one-hot label, and may scale the whole to unit RMS.

    `on` and `off` are scaled values. None means the greatest and the least training input.
    """

    on: float | None = None
    off: float | None = None
    normalize: bool = False

    def init(self, task: Task, width: int, key: jax.Array) -> dict[str, jax.Array]:
        if not task.has_images or 4 * task.outputs > math.prod(task.input_shape):
            raise InputError(
                f"rule.label.type=FirstPixels would write {task.outputs} classes over real "
                f"features of shape {task.input_shape}. Use rule.label.type=LabelVectors."
            )
        return {}

    def __call__(self, task: Task, layer: Layer, inputs: jax.Array, codes: jax.Array) -> jax.Array:
        on = task.high if self.on is None else self.on
        off = task.low if self.off is None else self.off
        gain = inverse_root if self.normalize else None
        return overwritten(layer.linear, layer.affine, inputs, off + (on - off) * codes, gain)


class LabelVectors(LabelInput):
    """Adds `gain` times a learned vector per class to the pre-activations."""

    gain: Positive = 3.2
    initial_std: Positive = 0.3
    normalize: bool = False

    def init(self, task: Task, width: int, key: jax.Array) -> dict[str, jax.Array]:
        return label_vectors(task.outputs, width, self.initial_std, key)

    def __call__(self, task: Task, layer: Layer, inputs: jax.Array, codes: jax.Array) -> jax.Array:
        z = layer.linear(normalize(inputs) if self.normalize else inputs)
        # A product, not a gather, whose gradient a GPU would add up in any order.
        return z + self.gain * codes @ layer.weights["labels"]


def label_vectors(classes: int, units: int, std: float, key: jax.Array) -> dict[str, jax.Array]:
    return {"labels": std * jax.random.normal(key, (classes, units))}
