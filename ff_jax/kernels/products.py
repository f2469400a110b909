"""Matrix products with a kernel, and their gradient in the form that XLA runs fastest on a CPU.

The values are autodiff's. The form takes a third off the perceptron's step.
"""

import functools

import jax
import jax.numpy as jnp
from jax import lax

Saved = tuple[list[jax.Array], jax.Array]


@functools.partial(jax.custom_vjp, nondiff_argnums=(2,))
def products_with(matrices: list[jax.Array], kernel: jax.Array, width: int) -> list[jax.Array]:
    """Each matrix times the kernel's first `width` columns.

    The first matrix meets all of the kernel's rows. The others may be narrower, and meet its
    leading rows only.
    """
    return [_dot(matrix, kernel[: matrix.shape[1]])[:, :width] for matrix in matrices]


def _forward(
    matrices: list[jax.Array], kernel: jax.Array, width: int
) -> tuple[list[jax.Array], Saved]:
    return products_with(matrices, kernel, width), (matrices, kernel)


def _backward(width: int, saved: Saved, cotangents: list[jax.Array]) -> Saved:
    matrices, kernel = saved
    pairs = [
        (matrix, _pad_columns(cotangent, kernel.shape[1]))
        for matrix, cotangent in zip(matrices, cotangents, strict=True)
    ]
    gradient, *heads = (_kernel_gradient(*pair) for pair in pairs)
    for head in heads:
        # Autodiff pads the head to the kernel's size, which is slow and can crash jaxlib 0.10.2.
        gradient = lax.dynamic_update_slice(gradient, gradient[: len(head)] + head, (0, 0))
    return [_dot(cotangent, kernel[: matrix.shape[1]].T) for matrix, cotangent in pairs], gradient


def _pad_columns(matrix: jax.Array, columns: int) -> jax.Array:
    if matrix.shape[1] == columns:
        return matrix
    # XLA does not vectorise a loop that has a `pad` fused into it.
    zeros = jnp.zeros((len(matrix), columns), matrix.dtype)
    return lax.dynamic_update_slice(_unfused(zeros), _unfused(matrix), (0, 0))


def _kernel_gradient(matrix: jax.Array, cotangent: jax.Array) -> jax.Array:
    # XLA uses YNNPACK only once the transpose is done. It is quicker for small products, and
    # nothing else multiplies in bfloat16.
    is_small = len(matrix) <= 32 and cotangent.shape[1] <= 1024
    if is_small or _in_bfloat16():
        return _dot(_unfused(matrix.T.ravel()).reshape(matrix.T.shape), cotangent)
    return _dot(matrix.T, cotangent)


def _dot(left: jax.Array, right: jax.Array) -> jax.Array:
    return jnp.matmul(_rounded(left), _rounded(right), preferred_element_type=jnp.float32)


def _rounded(operand: jax.Array) -> jax.Array:
    # On a CPU, XLA would ignore the request and multiply in float32.
    return operand.astype(jnp.bfloat16) if _in_bfloat16() else operand


def _in_bfloat16() -> bool:
    return bool(jax.default_matmul_precision.value == "BF16_BF16_F32")


def _unfused(array: jax.Array) -> jax.Array:
    return lax.platform_dependent(array, cpu=lax.optimization_barrier, default=lambda same: same)


products_with.defvjp(_forward, _backward)
