"""Losses that push positive and negative goodness apart."""

import jax

from ff_jax.part import Part, Positive


class Contrast(Part, abstract=True):
    def __call__(self, positive: jax.Array, negative: jax.Array) -> jax.Array:
        """[batch], [batch] -> [batch]."""
        raise NotImplementedError


class Threshold(Contrast):
    """loss = softplus(threshold - positive) + softplus(negative - threshold)"""

    threshold: float = 10.0

    def __call__(self, positive: jax.Array, negative: jax.Array) -> jax.Array:
        below, above = self.threshold - positive, negative - self.threshold
        return jax.nn.softplus(below) + jax.nn.softplus(above)


class SymBa(Contrast):
    """loss = softplus(alpha * (negative - positive)), with no threshold (arXiv 2303.08418)."""

    alpha: Positive = 4.0

    def __call__(self, positive: jax.Array, negative: jax.Array) -> jax.Array:
        return jax.nn.softplus(self.alpha * (negative - positive))
