"""Peer normalisation, which keeps units from dying or dominating."""

import jax
import jax.numpy as jnp

from ff_jax.part import Fraction, NonNegative, Part


class Peer(Part):
    """Pulls each unit's running mean activity m, on positives, toward the layer's average.

    The gradient on a unit's pre-activation z is strength * (m - mean(m)). It is not masked by the
    ReLU, so it revives dead units.
    """

    strength: NonNegative = 0.03
    decay: Fraction = 0.9

    def init(self, width: int) -> jax.Array:
        return jnp.full(width, 0.5, jnp.float32)

    def __call__(self, mean: jax.Array, h: jax.Array) -> tuple[jax.Array, jax.Array]:
        """The new mean [units], and each example's share of that gradient [batch, units]."""
        mean = self.decay * mean + (1 - self.decay) * h.mean(0)
        return mean, jnp.broadcast_to(self.strength * (mean - mean.mean()) / len(h), h.shape)
