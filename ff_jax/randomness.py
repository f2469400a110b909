"""Where every random draw of a run comes from."""

import enum

import jax
import jax.numpy as jnp


class Purpose(enum.IntEnum):
    """Each purpose has its own stream, so equal seeds give all rules the same order and jitter."""

    INIT = 0
    ORDER = 1
    AUGMENT = 2
    RULE = 3


def stream(seed: jax.Array | int, purpose: Purpose, epoch: jax.Array | int = 0) -> jax.Array:
    """The key for one purpose in one epoch (below 2^30). Fold in the step or the example."""
    # Threefry is a block cipher, so distinct keys are independent without hashing them first.
    words = jnp.stack([jnp.uint32(seed), jnp.uint32(epoch) * len(Purpose) + purpose.value])
    return jax.random.wrap_key_data(words, impl="threefry2x32")


def fold_in_each(key: jax.Array, numbers: jax.Array) -> jax.Array:
    return jax.vmap(jax.random.fold_in, in_axes=(None, 0))(key, numbers)


def integers(key: jax.Array, shape: tuple[int, ...], count: int) -> jax.Array:
    """Uniform integers in [0, count), at a third of `randint`'s cost and a bias of count / 2^32."""
    return (jax.random.bits(key, shape, jnp.uint32) % count).astype(jnp.int32)


def dropout(x: jax.Array, rate: float | None, key: jax.Array | None) -> jax.Array:
    """Zeroes a share of x [..., batch, units]. None for the rate or the key is off.

    The leading axes share one mask, so a positive and its negative lose the same units.
    """
    if key is None or rate is None:
        return x
    return jnp.where(jax.random.bernoulli(key, 1 - rate, x.shape[-2:]), x / (1 - rate), 0)
