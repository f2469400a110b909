"""The options that XLA compiles the loop and prediction with."""

import functools
from collections.abc import Callable
from typing import Any

import jax

from ff_jax.training.step import Learner


def jit(function: Callable[..., Any], learner: Learner) -> Any:
    """The options work only on the outermost `jit`, so the public step has none."""
    has_maps = any(len(layer.output_shape) > 1 for layer in learner.net.blocks.values())
    return _jit(function, has_maps, learner.kernels == "plain")


@functools.cache
def _jit(function: Callable[..., Any], has_maps: bool, is_plain: bool) -> Any:
    # YNNPACK's sums are quicker over whole maps. Over a dense layer's batch, its threads collide.
    fusions = ["INDIVIDUAL_DOT", "REDUCE"] if has_maps else ["INDIVIDUAL_DOT"]
    options = {
        "xla_cpu_prefer_vector_width": 512,
        "xla_cpu_experimental_ynn_fusion_type": ",".join(
            f"LIBRARY_FUSION_TYPE_{name}" for name in fusions
        ),
        # cuBLAS and cuDNN then take their own first choice of kernel, and nothing is picked by
        # timing, so reruns agree. `xla_gpu_autotune_level=0` would leave them with no choice made.
        "xla_gpu_deterministic_ops": True,
        "xla_gpu_exclude_nondeterministic_ops": True,  # Turns off the tuner of other fusions.
        "xla_gpu_enable_triton_gemm": False,  # Untimed, its tiles are far too small.
    }
    if not (has_maps or is_plain) and jax.__version_info__ >= (0, 12, 1):
        # Dense nets are bound by launches, and this lets small independent kernels share one.
        options["xla_gpu_experimental_enable_horizontal_fusion"] = True
    return jax.jit(function, compiler_options=options)
