"""Decides how runs share the devices."""

import contextlib
import math
import os
from collections.abc import Iterator
from typing import Literal, NamedTuple

import jax

from ff_jax.errors import InputError

_RUNS_PER_ACCELERATOR = 64


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def use_all_cores() -> None:
    """Makes each CPU core a device, for `train_many`. Call it before the first JAX operation."""
    use_cpu_devices(available_cores())


def use_cpu_devices(count: int) -> None:
    """Unless the user has told JAX how many CPU devices there are."""
    chosen = "xla_force_host_platform_device_count" in os.environ.get("XLA_FLAGS", "")
    if not chosen and jax.config.values["jax_num_cpu_devices"] < 0:
        with refusing_a_late_start("Making CPU devices"):
            jax.config.update("jax_num_cpu_devices", count)


@contextlib.contextmanager
def refusing_a_late_start(action: str) -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        if " before " not in str(error):
            raise
        raise InputError(
            f"{action} must come before the first JAX operation. If a module of yours makes an "
            "array as it is imported, use NumPy there."
        ) from None


class Batching(NamedTuple):
    """How runs that share a compilation train side by side, or how one run's batch is split."""

    devices: int = 1  # On each host.
    per_device: int = 1
    method: Literal["lax.map", "vmap", "split"] = "lax.map"

    @property
    def runs(self) -> int:
        return 1 if self.method == "split" else self.devices * self.per_device

    @property
    def memories(self) -> int:
        """How many separate memories the devices of all hosts have."""
        return jax.process_count() * (1 if jax.default_backend() == "cpu" else self.devices)

    def __str__(self) -> str:
        if self.method == "split":
            return f"split over {self.devices} device(s) on {jax.process_count()} host(s)"
        if self.runs == 1:
            return "alone"
        return f"{self.per_device} on each of {self.devices} device(s), by {self.method}"


def side_by_side(runs: int, runs_per_device: int, at_once: int | None = None) -> Batching:
    """On CPUs one run a device is fastest. An accelerator takes many, under `vmap`."""
    available, on_cpu = jax.local_device_count(), jax.default_backend() == "cpu"
    default = available * (1 if on_cpu else _RUNS_PER_ACCELERATOR)
    fitting = runs_per_device * (1 if on_cpu else available)  # CPU devices share one memory.
    most = min(at_once or default, fitting)
    devices = min(available, runs, most)
    # Even rounds leave the fewest places to fill with copies in the last one.
    rounds = math.ceil(runs / (most // devices * devices))
    return Batching(devices, math.ceil(runs / rounds / devices), "lax.map" if on_cpu else "vmap")


def one_run(devices: int) -> Batching:
    """Splits each batch over that many devices on every host."""
    if not 1 <= devices <= jax.local_device_count():
        raise InputError(
            f"devices={devices} is not from 1 to {jax.local_device_count()}, the number that this "
            "host has. On a CPU, set JAX_NUM_CPU_DEVICES before JAX starts to make more."
        )
    return Batching(devices, method="split") if devices * jax.process_count() > 1 else Batching()
