"""The real loop under XLA's GPU compiler, which needs the CUDA plugin and no GPU."""

import re
from pathlib import Path

import flax.linen as nn
import pytest
from helpers import command, images

import ff_jax
from ff_jax.devices import cards
from ff_jax.runs.preview import preview

pytestmark = pytest.mark.slow
needs_plugin = pytest.mark.skipif(not cards.has_compiler(), reason="needs JAX's CUDA plugin")
each_card = pytest.mark.parametrize("card", cards.CARDS)

DATA = images(640, shape=(16, 16)), images(128, shape=(16, 16))
DENSE = {"model.widths": (64, 64)}
MAPS = {"model": ff_jax.ConvNet(channels=(16, 32))}
OWN = ff_jax.Stack(
    layers=(
        nn.Sequential([nn.Conv(16, (3, 3), strides=2), nn.LayerNorm()]),
        ff_jax.Conv(16, stride=2, inner_norm="batch"),
        ff_jax.Dense(64),
    )
)
KINDS = {
    "ff": {},
    "ff_fast": {"model.widths": (64,)},
    "hinton": DENSE,
    "unsupervised": DENSE,
    "recurrent": DENSE,
    "backprop": DENSE,
    "mono_forward": DENSE,
    "conv": MAPS,
    "mono_forward/own": {"model": OWN},
}


def compiled(kind, card, precision="float32", **options):
    changes = {"batch_size": 32, "precision": precision, "data.validation": 0} | KINDS[kind]
    config = ff_jax.resolve(kind.split("/")[0], changes).replace(min_epoch_examples=1)
    return preview(config, card, data=DATA, **options)


def assert_runs_well(program, precision, card):
    assert not re.search(r"callback| (infeed|outfeed|send|recv)\(|__triton_gemm", program.text)
    # Each of these would copy its condition to the host in every step.
    assert not [line for line in program.step() if re.search(r" (while|conditional)\(", line)]

    types = dict(re.findall(r"(%[\w.-]+) = \(?(\w+)\[", program.text))
    products = [line for line in program.step() if "__cublas" in line]
    convolutions = re.findall(r".* convolution\(.*", program.text)
    assert products
    assert not re.findall(r" dot\(.*", program.text)
    assert all("convolution_kind=" in line for line in convolutions)  # Marked for cuDNN.
    for line in products + convolutions + re.findall(r".*__cudnn\$conv.*", program.text):
        operands = re.search(r" (?:custom-call|convolution)\((%[\w.-]+), (%[\w.-]+)", line).groups()
        # A T4 has no bfloat16 arithmetic, so XLA widens the rounded operands again.
        is_rounded = precision == "bfloat16" and card != "t4"
        assert {types[name] for name in operands} == {"bf16" if is_rounded else "f32"}, line
        level = re.search(r'operand_precision(?:=\{|":\[")(\w+)', line)
        wanted = {"float32": "highest", "tensorfloat32": "high", "bfloat16": "default"}[precision]
        assert (level[1].lower() if level else "default") == wanted, line


@needs_plugin
@each_card
@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_of_rule_and_layer_goes_to_cublas_and_cudnn(kind, card):
    for program in compiled(kind, card).programs:
        assert_runs_well(program, "float32", card)
        assert ("conv" in kind or "own" in kind) == bool(
            re.search(r"convolution_kind=|__cudnn\$conv", program.text)
        )


@needs_plugin
@each_card
@pytest.mark.parametrize("precision", ["tensorfloat32", "bfloat16"])
@pytest.mark.parametrize("kind", ["ff", "conv"])
def test_each_precision_reaches_every_product_and_convolution(kind, precision, card):
    (program,) = compiled(kind, card, precision).programs
    assert_runs_well(program, precision, card)


@needs_plugin
@each_card
def test_a_sweep_takes_its_steps_together_and_evaluates_only_when_due(card):
    (program,) = compiled("ff", card, runs=64).programs
    assert_runs_well(program, "float32", card)
    assert len(program.step()) < 20
    assert all("/cond/" in name for name in re.findall(r'"jit\(.*predict_step', program.text))


@needs_plugin
def test_a_split_batch_sums_its_gradients_over_the_cards():
    (program,) = compiled("conv", "h100", devices=2).programs
    assert any("all-reduce" in line for line in program.step())


@needs_plugin
@each_card
def test_the_perceptron_takes_ten_kernels_a_step_at_most(card):
    output = command("--config=ff", f"--compile_for={card}")
    assert "It fits" in output
    assert int(re.search(r"Kernels a step: (\d+)", output)[1]) <= 10
    assert not Path("runs").exists()


@needs_plugin
def test_a_net_too_large_for_the_card_exits_with_an_error():
    wide = "--config=backprop", "--config.model.widths=(30000,30000)"
    assert "does not fit" in command(*wide, "--compile_for=t4", status=1)
    assert "It fits" in command(*wide, "--compile_for=h100")


def test_an_unknown_card_or_a_missing_plugin_is_named(monkeypatch):
    with pytest.raises(ff_jax.InputError, match="t4, a100, h100"):
        preview("ff", "v100")
    monkeypatch.setattr(cards, "has_compiler", lambda: False)
    with pytest.raises(ff_jax.InputError, match="pip install --no-deps jax-cuda13-pjrt=="):
        preview("ff", "t4")
