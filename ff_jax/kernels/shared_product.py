"""An image under several labels is multiplied by the kernel once.

That halves the perceptron's arithmetic in training, and cuts it tenfold in testing.
"""

from collections.abc import Callable

import jax
import jax.numpy as jnp

from ff_jax.kernels import switch

Affine = tuple[jax.Array, jax.Array | float]  # A kernel and a bias.

# Sharing costs an accelerator six launches, in which time it could multiply about this often.
_LEAST_SAVING = 2**28


def stacked(positives: jax.Array, negatives: jax.Array) -> jax.Array:
    """[2, ...], or [1, ...] to be broadcast if the two are one array."""
    if negatives is positives and not switch.plain.value:
        return positives[None]
    return jnp.stack([positives, negatives])


def overwritten(
    linear: Callable[[jax.Array], jax.Array],
    affine: Affine | None,
    images: jax.Array,
    labels: jax.Array,
    gain: Callable[[jax.Array], jax.Array] | None,
) -> jax.Array:
    """linear(x * gain(mean(x^2))), where x is the images with the labels over their first values.

    images [k or 1, batch, features], labels [k, batch or 1, classes]. `affine` is what `linear`
    does, if it is only that.
    """
    features, classes = images.shape[-1], labels.shape[-1]
    is_label = jnp.arange(features) < classes
    if affine is None or not _pays(images, labels, affine[0]):
        x = jnp.where(is_label, jnp.pad(labels, [(0, 0), (0, 0), (0, features - classes)]), images)
        return linear(x * gain(jnp.mean(x**2, -1, keepdims=True)) if gain else x)
    (kernel, bias), rest = affine, jnp.where(is_label, 0, images)
    from_image, from_label = rest @ kernel, labels @ kernel[:classes]
    if gain is None:
        return from_image + bias + from_label
    squares = (rest**2).sum(-1, keepdims=True) + (labels**2).sum(-1, keepdims=True)
    return (from_image + from_label) * gain(squares / features) + bias


def _pays(images: jax.Array, labels: jax.Array, kernel: jax.Array) -> bool:
    saving = (len(labels) - len(images)) * images.shape[1] * kernel.size
    return not switch.plain.value and (switch.on_cpu() or saving >= _LEAST_SAVING)
