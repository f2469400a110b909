"""Optax optimisers and learning-rate schedules, as parts."""

from typing import Any

import jax
import jax.numpy as jnp
import optax

from ff_jax.part import Fraction, NonNegative, Part, Positive


class Schedule(Part, abstract=True):
    """Multiplies the learning rate by a factor that peaks at 1."""

    def __call__(self, elapsed: jax.Array, epochs: int) -> jax.Array:
        """`elapsed` is how much of its `epochs` the group has trained, in fractional epochs."""
        raise NotImplementedError


class Cosine(Schedule):
    """Rises linearly over the first `warmup` share of training, then falls to 0 as a cosine."""

    warmup: Fraction = 0.05

    def __call__(self, elapsed: jax.Array, epochs: int) -> jax.Array:
        done = elapsed / epochs
        falling = optax.cosine_decay_schedule(1.0, 1)((done - self.warmup) / (1 - self.warmup))
        return jnp.where(done < self.warmup, done / self.warmup, falling)


class LateDecay(Schedule):
    """Hinton's: 1 for the first half of E epochs, then (1 + 2 (E - e)) / E in epoch e from 1.

    Past the last epoch it is 0, as `Cosine` is.
    """

    def __call__(self, elapsed: jax.Array, epochs: int) -> jax.Array:
        epoch = jnp.floor(elapsed) + 1
        return jnp.where(epoch <= epochs / 2, 1, (1 + 2 * (epochs - epoch)) / epochs).clip(0)


class Optimizer(Part, abstract=True):
    """Updates one group. Weight decay is decoupled, scales with the rate, and spares biases."""

    learning_rate: Positive = 1e-3
    weight_decay: NonNegative | None = None
    schedule: Schedule | None = None

    def direction(self) -> optax.GradientTransformation:
        """Turns gradients into the direction to descend along."""
        raise NotImplementedError

    @property
    def is_elementwise(self) -> bool:
        """Whether it is known to treat each weight alone, whatever the shape of its array."""
        kind = type(self)
        return kind.build is Optimizer.build and kind.direction in (Adam.direction, SGD.direction)

    def build(self, steps_per_epoch: int, epochs: int) -> optax.GradientTransformation:
        def rate(step: Any) -> Any:
            elapsed = (step + 0.5) / steps_per_epoch  # The middle of the step is on no boundary.
            return self.learning_rate * (self.schedule(elapsed, epochs) if self.schedule else 1)

        decay = optax.identity()
        if self.weight_decay is not None:
            decay = optax.add_decayed_weights(self.weight_decay, mask=_matrices)
        return optax.chain(self.direction(), decay, optax.scale_by_learning_rate(rate))


class Adam(Optimizer):
    """`optax.adam`, or `optax.adamw` with weight decay."""

    b1: Fraction = 0.9
    b2: Fraction = 0.999
    eps: Positive = 1e-8

    def direction(self) -> optax.GradientTransformation:
        return optax.scale_by_adam(self.b1, self.b2, self.eps)


class SGD(Optimizer):
    """Gradient descent, or with `momentum` along v <- momentum v + (1 - momentum) gradient."""

    learning_rate: Positive = 0.01
    momentum: Fraction | None = None

    def direction(self) -> optax.GradientTransformation:
        return optax.identity() if self.momentum is None else optax.ema(self.momentum, debias=False)


def _matrices(params: Any) -> Any:
    """Attention's biases have an axis for the heads, so the shape alone does not tell."""
    bias = (jax.tree_util.DictKey("bias"),)
    return jax.tree.map_with_path(lambda path, array: array.ndim > 1 and path[-1:] != bias, params)
