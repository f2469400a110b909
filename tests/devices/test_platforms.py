"""Several devices, other platforms, and the precision of products."""

import functools
import re
from pathlib import Path

import jax
import numpy as np
import pytest
from helpers import (
    StopAfter,
    arrays,
    assert_trees_close,
    command,
    read_json,
    shrunk,
    small,
    small_flags,
)

import ff_jax
from ff_jax.config.resolve import preset_names
from ff_jax.training import epoch, loop


@pytest.mark.parametrize("devices", [2, 4])
@pytest.mark.usefixtures("block_by_block")
def test_a_sweep_on_several_devices_takes_over_checkpoints_and_agrees_with_one(source, devices):
    configs = [small(source, seed=seed) for seed in range(5)]
    alone = ff_jax.train_many(configs, "alone", at_once=1)
    with pytest.raises(ff_jax.Interrupted):
        ff_jax.train_many(configs, "sweep", at_once=1, monitor=StopAfter(2))
    output = command(
        *(*small_flags(source), "--workdir=sweep", "--vary=seed=0,1,2,3,4"),
        module="sweep",
        env={"JAX_NUM_CPU_DEVICES": str(devices), "JAX_PLATFORMS": "cpu"},
    )
    assert "Resuming from epoch" in output
    for run in alone:
        folder = Path("sweep", run.workdir.name)
        assert (
            len(read_json(folder / "provenance.json")["starts"][-1]["environment"]["devices"])
            == devices
        )
        assert_trees_close(ff_jax.load(folder).params, run.model.params, atol=1e-3)


def exported_epoch(config, platform):
    dataset = ff_jax.load_dataset(config, arrays(train=233))
    state = ff_jax.init_state(config, dataset)
    sums = dict.fromkeys(epoch.step_metrics(state, dataset.train), np.float32(0))
    progress = epoch.Progress(state, 0, 0, sums, np.zeros(state.learner.plan.examples, np.int32))
    leaves, structure = jax.tree.flatten((progress, dataset.splits, 1))
    two_runs = functools.partial(jax.tree.map, lambda leaf: jax.numpy.stack([leaf, leaf]))

    def epoch(*leaves):
        progress, splits, stop = structure.unflatten(leaves)
        both = jax.vmap(loop.advance, (0, None, None))(two_runs(progress), splits, stop)
        return jax.tree.leaves(both)

    return jax.export.export(jax.jit(epoch), platforms=[platform])(*leaves).mlir_module()


def products(module):
    found = re.findall(r"stablehlo\.(?:dot_general |convolution\().*", module)
    assert found
    return found


@pytest.mark.parametrize("platform", ["cuda", "tpu"])
@pytest.mark.parametrize("preset", preset_names())
def test_every_presets_epoch_lowers_with_true_float32_products(preset, platform):
    module = exported_epoch(shrunk(preset), platform)
    assert all(product.count("HIGHEST") == 2 for product in products(module))


@pytest.mark.parametrize(
    ("precision", "marker"),
    [("tensorfloat32", "HIGH, HIGH"), ("bfloat16", "precision_type = bf16")],
)
def test_lower_precision_reaches_every_product(precision, marker):
    module = exported_epoch(ff_jax.resolve("ff", {"precision": precision}), "cuda")
    assert all(marker in product for product in products(module))


def test_bfloat16_trains_and_is_recorded(source, unbroken):
    run = ff_jax.train(small(source, precision="bfloat16"))
    assert read_json(run.workdir / "config.json")["precision"] == "bfloat16"
    assert run.result["loss"] == pytest.approx(unbroken.result["loss"], rel=0.1)
    assert run.result["weights_sha256"] != unbroken.result["weights_sha256"]
