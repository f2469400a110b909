"""How much memory a run needs, and how much there is."""

import contextlib
import math
from pathlib import Path
from typing import Any

import jax
import psutil
from jax.extend import core

from ff_jax.data.dataset import Dataset
from ff_jax.errors import InputError
from ff_jax.training import epoch
from ff_jax.training.evaluation import EVALUATION_BATCH
from ff_jax.training.step import TrainState, predict_step, step

# The last good state, the next one, the loop's own, and a checkpoint being packed.
_STATE_COPIES = 4
# XLA may hold more values at once than the program's order does, and adds scratch space.
_MARGIN = 2
_ROOT = Path("/")


def runs_that_fit(state: TrainState, dataset: Dataset, options: dict[str, Any], shares: int) -> int:
    """Refuses a run if none does. `shares` is how many memories each batch is split over."""
    data, limit, plan = _bytes(dataset.splits), device_bytes(), state.learner.plan
    if data > limit:
        raise InputError(
            f"data.source holds {size(data)}, but the device has {size(limit)}. "
            "Use fewer or smaller examples."
        )
    evaluated = epoch.batch_shapes(dataset.test, min(EVALUATION_BATCH, dataset.sizes["test"]))
    batch = epoch.batch_shapes(dataset.train, plan.batch_size)
    calls = (
        step.trace(state, batch, epoch.key_shape(), groups=None),
        predict_step.trace(state, evaluated.inputs),
    )
    weights = _STATE_COPIES * _bytes(state[1:])
    training, scoring = (_MARGIN * _peak(call.jaxpr) // shares for call in calls)
    if weights <= limit - data < weights + max(training, scoring):
        # Fusion may spare most of that, and only the compiler knows.
        uses = (call.lower().compile(options).memory_analysis() for call in calls)
        training, scoring = (use.temp_size_in_bytes // shares for use in uses)
    if (per_run := weights + max(training, scoring)) > limit - data:
        units, task = sum(each.units for each in state.net.blocks.values()), dataset.task
        cause, remedy = f"with batch_size={plan.batch_size}", "or batch_size"
        if scoring > max(training, weights):
            cause, remedy = f"that scores {task.outputs:,} outputs", "or try rule.type=Backprop"
        raise InputError(
            f"A model of {units:,} hidden units {cause} needs about {size(per_run)} and the data "
            f"{size(data)}, but the device has {size(limit)}. Lower model.widths or "
            f"model.channels, {remedy}."
        )
    return (limit - data) // per_run


def device_bytes() -> int:
    if statistics := jax.local_devices()[0].memory_stats():  # None on a CPU.
        return int(statistics["bytes_limit"])
    return min([psutil.virtual_memory().total, *_container_limits()])


def size(count: int) -> str:
    return f"{count / 2**30:,.1f} GiB" if count >= 2**30 else f"{math.ceil(count / 2**20)} MiB"


def _container_limits() -> list[int]:
    """Those of this process's control groups and their parents, as Docker and Slurm set them."""
    listing, limits = _ROOT / "proc/self/cgroup", []
    for line in listing.read_text().splitlines() if listing.exists() else ():
        group = Path(line.split(":", 2)[2].lstrip("/"))
        for folder in (group, *group.parents):
            for name in (f"{folder}/memory.max", f"memory/{folder}/memory.limit_in_bytes"):
                with contextlib.suppress(OSError, ValueError):  # Not there, or "max".
                    limits.append(int((_ROOT / "sys/fs/cgroup" / name).read_text()))
    return limits


def _peak(program: Any) -> int:
    """The most bytes held at once if each operation stored its result, in the program's order."""
    last_use = {id(name): i for i, each in enumerate(program.eqns) for name in each.invars}
    live, peak = dict[int, int](), 0
    for i, equation in enumerate(program.eqns):
        inner = max(map(_peak, core.jaxprs_in_params(equation.params)), default=0)
        made = {id(name): _bytes(name.aval) for name in equation.outvars}
        peak = max(peak, sum(live.values()) + max(inner, sum(made.values())))
        live = {name: n for name, n in (live | made).items() if last_use.get(name, math.inf) > i}
    return peak


def _bytes(tree: Any) -> int:
    arrays = (leaf for leaf in jax.tree.leaves(tree) if hasattr(leaf, "dtype"))
    return sum(math.prod(array.shape) * array.dtype.itemsize for array in arrays)
