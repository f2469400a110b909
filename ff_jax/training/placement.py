"""Spreads runs over devices, and compiles the loop for them."""

import functools
import math
import os
from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from ff_jax.data.dataset import Batch
from ff_jax.training import loop
from ff_jax.training.plan import Groups

COMPILER_OPTIONS: dict[str, Any] = {
    "xla_cpu_prefer_vector_width": 512,
    # YNNPACK's reductions share tiny sums between threads, which costs more than it saves.
    "xla_cpu_experimental_ynn_fusion_type": "LIBRARY_FUSION_TYPE_INDIVIDUAL_DOT",
    # Timing-based autotuning would let two processes pick kernels that round differently.
    "xla_gpu_autotune_level": 0,
    "xla_gpu_deterministic_ops": True,
}
_RUNS_PER_ACCELERATOR = 64


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def use_all_cores() -> None:
    """Makes each CPU core a device, for `train_many`. Call it before the first JAX operation."""
    chosen = "xla_force_host_platform_device_count" in os.environ.get("XLA_FLAGS", "")
    if not chosen and jax.config.values["jax_num_cpu_devices"] < 0:
        jax.config.update("jax_num_cpu_devices", available_cores())


class Batching(NamedTuple):
    """How runs that share a compilation train side by side."""

    devices: int = 1
    per_device: int = 1
    method: Literal["lax.map", "vmap"] = "lax.map"

    @property
    def runs(self) -> int:
        return self.devices * self.per_device

    def __str__(self) -> str:
        if self.runs == 1:
            return "alone"
        return f"{self.per_device} on each of {self.devices} device(s), by {self.method}"


def choose_batching(runs: int, runs_per_device: int, at_once: int | None = None) -> Batching:
    """On CPUs one run a device is fastest. An accelerator takes many, under `vmap`."""
    available, on_cpu = jax.local_device_count(), jax.default_backend() == "cpu"
    default = available * (1 if on_cpu else _RUNS_PER_ACCELERATOR)
    fitting = runs_per_device * (1 if on_cpu else available)  # CPU devices share one memory.
    most = min(at_once or default, fitting)
    devices = min(available, runs, most)
    # Even rounds leave the fewest places to fill with copies in the last one.
    rounds = math.ceil(runs / (most // devices * devices))
    return Batching(devices, math.ceil(runs / rounds / devices), "lax.map" if on_cpu else "vmap")


class Placement:
    """A data set on some devices, ready for one round of runs after another."""

    def __init__(self, splits: dict[str, Batch], batching: Batching) -> None:
        self.batching = batching
        self.devices = jax.local_devices()[: batching.devices]
        self._mesh = Mesh(np.array(self.devices), ("run",))
        self._splits = jax.device_put(splits, NamedSharding(self._mesh, PartitionSpec()))

    def stack(self, runs: Sequence[loop.Progress]) -> loop.Progress:
        """Joins runs along a new first axis. Copies of the last one fill any spare places."""
        padded = [*runs, *[runs[-1]] * (self.batching.runs - len(runs))]
        stacked = jax.tree.map(lambda *leaves: np.stack(leaves), *padded)
        return jax.device_put(stacked, NamedSharding(self._mesh, PartitionSpec("run")))

    def advance(
        self, stacked: loop.Progress, stop: int, groups: Groups
    ) -> tuple[loop.Progress, loop.Report]:
        compiled = _compile(self._mesh, self.batching, groups)
        stacked, report = compiled(stacked, self._splits, np.int32(stop))
        return stacked, jax.device_get(report)


def unstack(stacked: Any, index: int) -> Any:
    """One run's share, as NumPy arrays. JAX keeps the host copy, so asking again is cheap."""
    return jax.tree.map(lambda leaf: np.asarray(leaf)[index], stacked)


@functools.cache
def _compile(mesh: Mesh, batching: Batching, groups: Groups) -> Callable[..., Any]:
    def on_device(stacked: loop.Progress, splits: dict[str, Batch], stop: jax.Array) -> Any:
        advance = functools.partial(loop.advance, splits=splits, stop=stop, groups=groups)
        if batching.per_device == 1:
            alone = advance(jax.tree.map(lambda leaf: leaf[0], stacked))
            return jax.tree.map(lambda leaf: leaf[None], alone)
        if batching.method == "vmap":
            return jax.vmap(advance)(stacked)
        return jax.lax.map(advance, stacked)

    split, shared = PartitionSpec("run"), PartitionSpec()
    spread = jax.shard_map(
        on_device, mesh=mesh, in_specs=(split, shared, shared), out_specs=split, check_vma=False
    )
    return jax.jit(spread, compiler_options=COMPILER_OPTIONS)
