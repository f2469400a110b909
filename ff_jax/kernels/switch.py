"""Whether the speed tricks are on. Both settings are part of the key of JAX's caches."""

import jax
import numpy as np

LACKS_AVX_512 = "X86_V4" in np.show_config("dicts")["SIMD Extensions"].get("not found", ())

# `with plain(True):` gives every kernel's plain form.
plain = jax.make_user_context(False)
# The platform to trace for, where that is not the one that is running.
platform = jax.make_user_context(None)


def tuned_for_cpu() -> bool:
    """An accelerator's compiler does better with the plain forms."""
    return not plain.value and on_cpu()


def on_cpu() -> bool:
    return (platform.value or jax.default_backend()) == "cpu"
