"""Several devices, other platforms, and the precision of products."""

import re
from pathlib import Path

import jax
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
from ff_jax.kernels import switch
from ff_jax.runs.job import prepare
from ff_jax.training import loop


@pytest.mark.slow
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


def lowered_for_tpu(config):
    with switch.platform("tpu"):
        (job,) = prepare([config], arrays(train=233))
        leaves, structure = jax.tree.flatten((job.first_progress(), job.dataset.splits, 1))

        def advance(*leaves):
            return jax.tree.leaves(loop.advance(*structure.unflatten(leaves)))

        module = jax.export.export(jax.jit(advance), platforms=["tpu"])(*leaves).mlir_module()
    products = re.findall(r"stablehlo\.(?:dot_general |convolution\().*", module)
    assert products
    return products


@pytest.mark.slow
@pytest.mark.parametrize("preset", preset_names())
def test_every_preset_lowers_for_a_tpu_with_true_float32_products(preset):
    assert all(product.count("HIGHEST") == 2 for product in lowered_for_tpu(shrunk(preset)))


@pytest.mark.parametrize(
    ("precision", "marker"), [("tensorfloat32", "HIGH, HIGH"), ("bfloat16", "xbf16>) -> ")]
)
def test_lower_precision_reaches_every_product_on_a_tpu(precision, marker):
    products = lowered_for_tpu(shrunk("ff", precision=precision))
    assert all(marker in product for product in products)


def test_bfloat16_trains_and_is_recorded(source, unbroken):
    run = ff_jax.train(small(source, precision="bfloat16"))
    assert read_json(run.workdir / "config.json")["precision"] == "bfloat16"
    assert run.result["loss"] == pytest.approx(unbroken.result["loss"], rel=0.1)
    assert run.result["weights_sha256"] != unbroken.result["weights_sha256"]


@pytest.mark.slow
def test_a_run_needs_no_cpu_backend(source):
    """As under JAX_PLATFORMS=cuda, where asking for the CPU's devices is an error."""
    script = """
import jax, runpy
def only_the_default(function):
    def checked(*arguments, **options):
        assert "cpu" not in (*arguments, *options.values())
        return function(*arguments, **options)
    return checked
for name in ("devices", "local_devices", "device_count", "local_device_count"):
    setattr(jax, name, only_the_default(getattr(jax, name)))
runpy.run_module("ff_jax.main", run_name="__main__")
"""
    assert "Result: epoch 4" in command("-c", script, *small_flags(source), module=None)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("module", "flags"), [("main", ["--devices=2"]), ("sweep", ["--vary=seed=0,1"])]
)
def test_a_module_may_make_an_array_as_it_is_imported(module, flags):
    Path("eager.py").write_text("import jax.numpy as jnp\nONES = jnp.ones(3)\n")
    shared = "--config=xor", "--config.epochs=3", "--import=eager.py", "--workdir=run"
    command(*shared, *flags, module=module)
    assert list(Path("run").rglob("result.json"))


def test_devices_asked_for_too_late_are_refused():
    script = """
import jax, ff_jax
jax.numpy.ones(3)
for late in (ff_jax.use_all_cores, lambda: ff_jax.join_hosts("127.0.0.1:7000", 2, 1)):
    try:
        late()
    except ff_jax.InputError as error:
        print(error)
"""
    assert command("-c", script, module=None).count("before the first JAX operation") == 2
