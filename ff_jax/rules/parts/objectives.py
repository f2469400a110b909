"""Losses on a net's outputs y = activate(z), each with the scores that it teaches."""

import jax
import optax

from ff_jax.nets.activations import Activation, activation
from ff_jax.part import Part


class Objective(Part, abstract=True):
    def __call__(
        self, z: jax.Array, name: Activation, targets: jax.Array
    ) -> tuple[jax.Array, jax.Array]:
        """z and targets [batch, outputs] -> the loss summed over the batch, and the scores."""
        raise NotImplementedError


class SquaredError(Objective):
    """loss = sum((y - target)^2) / 2"""

    def __call__(
        self, z: jax.Array, name: Activation, targets: jax.Array
    ) -> tuple[jax.Array, jax.Array]:
        y = activation(name)(z)
        return optax.l2_loss(y, targets).sum(), y


class CrossEntropy(Objective):
    """loss = -log softmax(y)[class], or binary cross-entropies for a sigmoid or one output."""

    def __call__(
        self, z: jax.Array, name: Activation, targets: jax.Array
    ) -> tuple[jax.Array, jax.Array]:
        # The losses apply these themselves, in a form that cannot overflow.
        logits = z if name in ("sigmoid", "softmax") else activation(name)(z)
        if name == "sigmoid" or z.shape[1] == 1:
            return optax.sigmoid_binary_cross_entropy(logits, targets).sum(), jax.nn.sigmoid(logits)
        return optax.softmax_cross_entropy(logits, targets).sum(), jax.nn.softmax(logits)
