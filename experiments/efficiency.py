"""How close one config's training comes to the machine's limits. The benchmark runs it.

Usage: python -m experiments.efficiency PRESET OVERRIDES_JSON DATA.npz SECONDS. Prints JSON.
"""

import contextlib
import json
import resource
import sys
import time
import timeit
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp

import ff_jax
from experiments import stopwatch
from ff_jax.devices import compiler
from ff_jax.training.step import Learner


class _Clock(ff_jax.Monitor):
    """Notes when each call of the loop ends, and stops that many seconds after the first."""

    def __init__(self, seconds: float) -> None:
        self.seconds, self.calls = seconds, [(time.perf_counter(), 0.0)]

    def expect(self, folders: object, epochs: int) -> None:
        self.calls = [(time.perf_counter(), 0.0)]

    def advance(self, epochs: float) -> None:
        self.calls.append((time.perf_counter(), epochs))

    def should_stop(self) -> bool:
        return len(self.calls) > 2 and self.calls[-1][0] - self.calls[1][0] > self.seconds


def measure(config: ff_jax.Config, seconds: float) -> dict[str, float]:
    clock = _Clock(seconds)
    with contextlib.suppress(ff_jax.Interrupted):
        ff_jax.train(config, "run", monitor=clock)
    peak_mib = stopwatch.peak_mib(resource.getrusage(resource.RUSAGE_SELF))
    times, epochs = zip(*clock.calls, strict=True)
    dataset = ff_jax.load_dataset(config)
    state = ff_jax.init_state(config, dataset)
    plan = state.learner.plan
    examples_per_second = sum(epochs[2:]) * plan.examples / (times[-1] - times[1])
    steps_per_second = examples_per_second / plan.batch_size
    batch, groups = dataset.train.take(slice(plan.batch_size)), plan.stages[0].groups
    cost: Any = ff_jax.step.lower(state, batch, jax.random.key(0), groups).cost_analysis()
    # Each weight and optimiser value is read and written at least once a step.
    moved = 2 * sum(a.nbytes for a in jax.tree.leaves((state.params, state.optimizer_states)))
    return {
        "examples_per_second": examples_per_second,
        "product_share": cost["flops"] * steps_per_second / _peak_flops(state.learner),
        "bandwidth_share": moved * steps_per_second / _peak_bytes(state.learner, moved // 2),
        "compile_seconds": times[1] - times[0],
        "peak_mib": peak_mib,
    }


def _peak_flops(learner: Learner) -> float:
    matrix = jnp.ones((2048, 2048), "bfloat16" if learner.precision == "bfloat16" else "float32")
    multiply = compiler.jit(lambda m: jnp.matmul(m, m, preferred_element_type="float32"), learner)
    return 2 * len(matrix) ** 3 / _least_seconds(lambda: multiply(matrix))


def _peak_bytes(learner: Learner, size: int) -> float:
    """Of updating an array of that many bytes in place, which may fit in a cache."""
    array, passes = jnp.ones(size // 4, jnp.float32), max(2**30 // size, 8)
    update = compiler.jit(lambda a: jax.lax.fori_loop(0, passes, lambda _, b: b + 1, a), learner)
    return 2 * size * passes / _least_seconds(lambda: update(array))


def _least_seconds(work: Callable[[], jax.Array]) -> float:
    return min(timeit.repeat(lambda: work().block_until_ready(), number=1, repeat=6))


if __name__ == "__main__":
    preset, overrides, source, seconds = sys.argv[1:]
    endless = {"epochs": 10_000, "log.every": 10_000, "log.checkpoint_seconds": 1e6}
    changes = endless | {"data.source": source} | json.loads(overrides)
    print(json.dumps(measure(ff_jax.resolve(preset, changes), float(seconds))))
