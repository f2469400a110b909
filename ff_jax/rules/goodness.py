"""How a layer's activity becomes one number."""

import jax
import jax.numpy as jnp

from ff_jax.part import Part


class Goodness(Part):
    def __call__(self, activities: jax.Array) -> jax.Array:
        """[..., width] -> [...]."""
        raise NotImplementedError


class MeanSquare(Goodness):
    """goodness = mean(h^2)"""

    def __call__(self, activities: jax.Array) -> jax.Array:
        return jnp.mean(activities**2, axis=-1)


class MeanActivity(Goodness):
    """goodness = mean(h), as in DeeperForward (ICLR 2025)."""

    def __call__(self, activities: jax.Array) -> jax.Array:
        return jnp.mean(activities, axis=-1)


class SumSquare(Goodness):
    """goodness = sum(h^2 - offset). Hinton's offset of 1 makes the width the threshold."""

    offset: float = 0.0

    def __call__(self, activities: jax.Array) -> jax.Array:
        return jnp.sum(activities**2, axis=-1) - self.offset * activities.shape[-1]
