"""The options that XLA compiles the loop and prediction with."""

import functools
from collections.abc import Callable
from typing import Any

import jax

from ff_jax.training.step import Learner

# On fewer activities, YNNPACK's sums lose more by sharing the work between threads than they gain.
_LARGE_LAYER = 2**16


def has_large_layers(learner: Learner) -> bool:
    widest = max((block.units for block in learner.net.blocks.values()), default=0)
    return learner.plan.batch_size * widest >= _LARGE_LAYER


def options(large_layers: bool) -> dict[str, Any]:
    fusions = ["INDIVIDUAL_DOT", "REDUCE"] if large_layers else ["INDIVIDUAL_DOT"]
    return {
        "xla_cpu_prefer_vector_width": 512,
        "xla_cpu_experimental_ynn_fusion_type": ",".join(
            f"LIBRARY_FUSION_TYPE_{name}" for name in fusions
        ),
        # Timing-based autotuning would let two processes pick kernels that round differently.
        "xla_gpu_autotune_level": 0,
        "xla_gpu_deterministic_ops": True,
    }


@functools.cache
def jit(function: Callable[..., Any], large_layers: bool) -> Callable[..., Any]:
    """The options work only on the outermost `jit`, so the public step has none."""
    return jax.jit(function, compiler_options=options(large_layers))
