"""How a layer's activity becomes one number."""

from typing import ClassVar

import jax
import jax.numpy as jnp

from ff_jax.part import Part


class Goodness(Part, abstract=True):
    def __call__(self, activities: jax.Array) -> jax.Array:
        """[..., width] -> [...]."""
        raise NotImplementedError


class PowerSum(Goodness, abstract=True):
    """Depends only on sum(h^power), which all-label contrast can add up without storing h."""

    power: ClassVar[int] = 2

    def __call__(self, activities: jax.Array) -> jax.Array:
        return self.of_sum(jnp.sum(activities**self.power, axis=-1), activities.shape[-1])

    def of_sum(self, total: jax.Array, width: int) -> jax.Array:
        return total / width


class MeanSquare(PowerSum):
    """goodness = mean(h^2)"""


class MeanActivity(PowerSum):
    """goodness = mean(h), as in DeeperForward (ICLR 2025)."""

    power: ClassVar[int] = 1


class SumSquare(PowerSum):
    """goodness = sum(h^2 - offset). Hinton's offset of 1 makes the width the threshold."""

    offset: float = 0.0

    def of_sum(self, total: jax.Array, width: int) -> jax.Array:
        return total - self.offset * width
