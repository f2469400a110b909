"""Puts runs and their data on devices, and compiles the loop for them."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from ff_jax.data.dataset import Batch
from ff_jax.devices import compiler, hosts
from ff_jax.devices.batching import Batching
from ff_jax.training import loop
from ff_jax.training.epoch import Progress
from ff_jax.training.plan import Groups
from ff_jax.training.splitting import BATCH_AXIS

_RUN_AXIS = "run"


class Placement:
    """A data set on some devices, ready for one round of runs after another."""

    def __init__(self, splits: dict[str, Batch], batching: Batching) -> None:
        self.batching, self._is_split = batching, batching.method == "split"
        owners = range(jax.process_count()) if self._is_split else [jax.process_index()]
        devices = [jax.local_devices(owner)[: batching.devices] for owner in owners]
        self._mesh = _mesh(devices, batching)
        self._splits = self._put(splits, PartitionSpec())

    def stack(self, runs: Sequence[Progress]) -> Progress:
        """Joins runs along a new first axis. Copies of the last one fill any spare places."""
        padded = [*runs, *[runs[-1]] * (self.batching.runs - len(runs))]
        stacked = jax.tree.map(lambda *leaves: np.stack(leaves), *padded)
        if self._is_split:
            return self._put(hosts.from_leader(stacked), PartitionSpec())
        return self._put(stacked, PartitionSpec(_RUN_AXIS))

    def advance(self, stacked: Progress, stop: int) -> tuple[Progress, loop.Report]:
        """`stop` must lie in the current stage."""
        if self._is_split and hosts.is_leader():
            hosts.announce(stop)
        learner = stacked.state.learner
        spread = _spread(self._mesh, self.batching, learner.plan.stage_at(stop - 1).groups)
        stacked, report = compiler.jit(spread, learner)(stacked, self._splits, np.int32(stop))
        return stacked, jax.device_get(report)

    def _put(self, tree: Any, spec: PartitionSpec) -> Any:
        # Not `device_put`, which would gather every host's copy to compare them.
        sharding = NamedSharding(self._mesh, spec)
        return jax.tree.map(
            lambda array: jax.make_array_from_callback(array.shape, sharding, array.__getitem__),
            tree,
        )


def compiled_for(
    devices: Any, batching: Batching, run: Progress, splits: dict[str, Batch], groups: Groups
) -> Any:
    """The program that `Placement.advance` would run on those devices, from shapes alone."""
    mesh = _mesh(devices, batching)

    def shapes(tree: Any, spec: PartitionSpec, *runs: int) -> Any:
        shaped = functools.partial(jax.ShapeDtypeStruct, sharding=NamedSharding(mesh, spec))
        return jax.tree.map(
            lambda a: shaped((*runs, *a.shape), a.dtype), jax.eval_shape(lambda same: same, tree)
        )

    by_run = PartitionSpec() if batching.method == "split" else PartitionSpec(_RUN_AXIS)
    shared = shapes((splits, np.int32(0)), PartitionSpec())
    advance = compiler.jit(_spread(mesh, batching, groups), run.state.learner)
    return advance.lower(shapes(run, by_run, batching.runs), *shared).compile()


def unstack(stacked: Any, index: int) -> Any:
    """One run's share, as NumPy arrays. JAX keeps the host copy, so asking again is cheap."""
    return jax.tree.map(lambda leaf: np.asarray(leaf)[index], stacked)


def _mesh(devices: Any, batching: Batching) -> Mesh:
    return Mesh(np.ravel(devices), (BATCH_AXIS if batching.method == "split" else _RUN_AXIS,))


@functools.cache
def _spread(mesh: Mesh, batching: Batching, groups: Groups) -> Callable[..., Any]:
    def on_device(stacked: Progress, splits: dict[str, Batch], stop: jax.Array) -> Any:
        advance = functools.partial(loop.advance, splits=splits, stop=stop, groups=groups)
        if batching.per_device == 1:
            alone = advance(jax.tree.map(lambda leaf: leaf[0], stacked))
            return jax.tree.map(lambda leaf: leaf[None], alone)
        if batching.method == "vmap":
            return loop.advance_together(stacked, splits, stop, groups)
        return jax.lax.map(advance, stacked)

    runs, shared = PartitionSpec(_RUN_AXIS), PartitionSpec()

    def over_batch(*arguments: Any) -> Any:
        with jax.sharding.use_abstract_mesh(mesh.abstract_mesh):
            return jax.lax.with_sharding_constraint(on_device(*arguments), shared)

    if batching.method == "split":
        return over_batch
    return jax.shard_map(
        on_device, mesh=mesh, in_specs=(runs, shared, shared), out_specs=runs, check_vma=False
    )
