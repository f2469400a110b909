"""The options that XLA compiles the loop and prediction with."""

import functools
from collections.abc import Callable
from typing import Any

import jax

from ff_jax.kernels import switch
from ff_jax.training.step import Learner


def jit(function: Callable[..., Any], learner: Learner) -> Any:
    """The options work only on the outermost `jit`, so the public step has none."""
    return _jit(function, *options_for(learner).items())


@functools.cache
def _jit(function: Callable[..., Any], *options: tuple[str, Any]) -> Any:
    return jax.jit(function, compiler_options=dict(options))


def options_for(learner: Learner) -> dict[str, Any]:
    has_maps = any(len(layer.output_shape) > 1 for layer in learner.net.blocks.values())
    # YNNPACK's sums are quicker over whole maps. Over a dense layer's batch, its threads collide.
    fusions = ("INDIVIDUAL_DOT", "REDUCE") if has_maps else ("INDIVIDUAL_DOT",)
    if switch.LACKS_AVX_512 and learner.plan.batch_size >= 100 and not has_maps:
        fusions = ("INDIVIDUAL_CONVOLUTION",)  # Leaves products to Eigen, which is then quicker.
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
    if not has_maps and learner.kernels == "fast" and jax.__version_info__ >= (0, 12, 1):
        # Dense nets are bound by launches, and this lets small independent kernels share one.
        options["xla_gpu_experimental_enable_horizontal_fusion"] = True
    return options
