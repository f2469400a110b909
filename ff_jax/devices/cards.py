"""NVIDIA cards, described so that XLA can compile for one that is not there."""

import importlib.util
from typing import Any, NamedTuple

import jax
from jax.experimental import topologies

from ff_jax.errors import InputError


class Card(NamedTuple):
    name: str
    capability: tuple[int, int]
    memory: int  # In bytes, as are the other sizes.
    bandwidth: int
    cache: int
    cores: int
    units_per_core: int
    threads_per_core: int
    shared_per_core: int
    shared_per_block: int
    gigahertz: float


CARDS = {
    "t4": Card(
        "Tesla T4", (7, 5), 15_828_320_256, 320 * 10**9, 4 << 20,
        40, 64, 1024, 64 << 10, 64 << 10, 1.59,
    ),
    "a100": Card(
        "NVIDIA A100-SXM4-40GB", (8, 0), 42_298_834_944, 1555 * 10**9, 40 << 20,
        108, 64, 2048, 164 << 10, 163 << 10, 1.41,
    ),
    "h100": Card(
        "NVIDIA H100 80GB HBM3", (9, 0), 84_942_979_072, 3352 * 10**9, 50 << 20,
        132, 128, 2048, 228 << 10, 227 << 10, 1.98,
    ),
}  # fmt: skip

_DESCRIPTION = """
platform_name: "CUDA"
device_description_str: "{0.name}"
dnn_version_info {{ major: 9 minor: 12 }}
gpu_device_info {{
  cuda_compute_capability {{ major: {0.capability[0]} minor: {0.capability[1]} }}
  device_memory_size: {0.memory} memory_bandwidth: {0.bandwidth} l2_cache_size: {0.cache}
  core_count: {0.cores} fpus_per_core: {0.units_per_core} clock_rate_ghz: {0.gigahertz}
  threads_per_core_limit: {0.threads_per_core} threads_per_block_limit: 1024 threads_per_warp: 32
  shared_memory_per_core: {0.shared_per_core} shared_memory_per_block: 49152
  shared_memory_per_block_optin: {0.shared_per_block}
  registers_per_core_limit: 65536 registers_per_block_limit: 65536
  block_dim_limit_x: 2147483647 block_dim_limit_y: 65535 block_dim_limit_z: 65535
}}
"""


def named(name: str) -> Card:
    if name.lower() not in CARDS:
        raise InputError(f"{name} is no card that is described. Choose from {', '.join(CARDS)}.")
    return CARDS[name.lower()]


def has_compiler() -> bool:
    return any(importlib.util.find_spec(f"jax_cuda{version}_plugin") for version in (12, 13))


def missing_compiler() -> InputError:
    plugin = " ".join(f"jax-cuda13-{part}=={jax.__version__}" for part in ("pjrt", "plugin"))
    return InputError(
        "Compiling for a GPU needs JAX's CUDA plugin and NVIDIA's assembler, though no GPU. "
        f"On Linux, run: pip install --no-deps {plugin} nvidia-cuda-nvcc nvidia-nvvm"
    )


def absent_devices(card: Card, count: int = 1) -> list[Any]:
    """Devices that can be compiled for, and run nothing."""
    if not has_compiler():
        raise missing_compiler()
    jax.devices()  # Loads the plugin.
    topology = topologies.get_topology_desc(
        platform="cuda", target_config=_DESCRIPTION.format(card), topology=f"1x1x{count}"
    )
    return list(topology.devices)
