"""A module's own state, in steps, stages and split batches."""

from pathlib import Path

import flax.linen as nn
import jax
import numpy as np
import pytest
from helpers import arrays, assert_trees_close, command
from own_parts import Noisy, Residual
from rules.one_step import KEY, start

import ff_jax as ff
from ff_jax import files
from ff_jax.config import sections


def moved(before, after):
    same = jax.tree.map(np.array_equal, before, after)
    return [name for name in same if not jax.tree.all(same[name])]


def test_statistics_and_running_state_rest_with_their_group():
    rule = ff.ForwardForward(negatives=ff.HardLabel(), peer=ff.Peer())
    state, batch, _ = start(ff.Config(model=ff.MLP((7, 4), inner_norm="batch"), rule=rule))
    stepped, _ = ff.step(state, batch, KEY, groups=("layer_1",))
    for field in ("params", "running", "statistics", "optimizer_states"):
        assert moved(getattr(state, field), getattr(stepped, field)) == ["layer_1"], field


@pytest.mark.slow
def test_a_frozen_stage_leaves_a_layer_as_its_own_stage_did():
    config = ff.Config(
        model=ff.MLP((7, 4), inner_norm="batch"),
        rule=ff.ForwardForward(peer=ff.Peer()),
        stages=(("layer_0",), ("layer_1",)),
        stage_epochs=(1,),
    )
    short, long = (ff.train(config.replace(epochs=n), data=arrays()).model._state for n in (2, 3))
    for field in ("params", "running", "statistics"):
        assert moved(getattr(short, field), getattr(long, field)) == ["layer_1"], field


class Counter(nn.Module):
    @nn.compact
    def __call__(self, x, train):
        seen = self.variable("counts", "seen", lambda: np.int32(0))
        if train:
            seen.value += len(x)
        return x


def test_hard_negatives_and_a_readout_leave_the_statistics_alone():
    rule = ff.ForwardForward(negatives=ff.HardLabel(), readout=ff.Assists())
    state, batch, _ = start(ff.Config(model=ff.Stack((Counter(),)), rule=rule))
    stepped, _ = ff.step(state, batch, KEY)
    assert stepped.statistics == {"layer_0": {"counts": {"seen": 2 * 23}}}


@pytest.mark.slow
def test_a_split_batch_has_the_statistics_of_the_whole(source):
    config = ff.Config(
        data=ff.Data(source=str(source)),
        model=ff.Stack((nn.BatchNorm(momentum=0.0), Residual(3), Noisy())),
        rule=ff.LocalScores(ff.Linear()),
        optimizer=ff.SGD(0.1),
        batch_size=2103,
        epochs=2,
    )
    files.write_json(Path("run.json"), sections.to_tree(config))
    flags = "--config=run.json", "--import=own_parts", "--workdir=split", "--devices=2"
    assert "split over 2 device(s)" in command(*flags, env={"JAX_PLATFORMS": "cpu"})
    split, whole = ff.load("split")._state, ff.train(config).model._state
    assert_trees_close((split.params, split.statistics), (whole.params, whole.statistics))
    # The inputs are scaled by the training set's own mean and spread, and the batch is that set.
    of_inputs = split.statistics["layer_0"]["batch_stats"]
    assert_trees_close(of_inputs, {"mean": np.zeros(1), "var": np.ones(1)})
