"""The options that XLA compiles the loop and prediction with."""

import functools
from collections.abc import Callable
from typing import Any

import jax

from ff_jax.nets.conv import Conv
from ff_jax.training.step import Learner


def jit(function: Callable[..., Any], learner: Learner) -> Any:
    """The options work only on the outermost `jit`, so the public step has none."""
    return _jit(function, any(isinstance(block, Conv) for block in learner.net.blocks.values()))


@functools.cache
def _jit(function: Callable[..., Any], has_convolutions: bool) -> Any:
    # YNNPACK's sums are quicker over whole maps. Over a dense layer's batch, its threads collide.
    fusions = ["INDIVIDUAL_DOT", "REDUCE"] if has_convolutions else ["INDIVIDUAL_DOT"]
    options = {
        "xla_cpu_prefer_vector_width": 512,
        "xla_cpu_experimental_ynn_fusion_type": ",".join(
            f"LIBRARY_FUSION_TYPE_{name}" for name in fusions
        ),
        # Timing-based autotuning would let two processes pick kernels that round differently.
        "xla_gpu_autotune_level": 0,
        "xla_gpu_deterministic_ops": True,
    }
    return jax.jit(function, compiler_options=options)
