"""Every preset's rule passes the checks, and each check catches the fault that it is for."""

import jax
import jax.numpy as jnp
import pytest
from helpers import arrays, command, shrunk, small_flags

import ff_jax
from ff_jax.config.resolve import preset_names

DATA = arrays(train=400)


def failures(config):
    return [check.name for check in ff_jax.check_rule(config, DATA) if not check.passed]


@pytest.mark.parametrize("preset", sorted(set(preset_names()) - {"xor", "ff"}))
def test_a_presets_rule_passes(preset):
    assert failures(shrunk(preset, batch_size=50)) == []


def test_the_command_lists_each_check(source):
    lines = command(*small_flags(source), "--check").splitlines()
    assert [line.split()[0] for line in lines] == ["ok"] * 8


class ShuffledLabels(ff_jax.UniformLabel):
    def __call__(self, task, batch, scores, key):
        return batch._replace(targets=jax.random.permutation(key, batch.targets[:].clip(max=1)))


class Faulty(ff_jax.Rule):
    """Leaks gradient downward, takes a bare norm, and scales by its batch's maximum."""

    negatives: ff_jax.Negatives = ShuffledLabels()

    def init(self, net, key):
        return net.init(key), None

    def loss(self, net, params, running, batch, key):
        h = self._top(net, params, batch.inputs)
        return ff_jax.Losses({"layer_1": jnp.linalg.norm(h**2 + 0 * params["layer_1"]["bias"])})

    def predict(self, net, params, running, inputs):
        return ff_jax.Prediction(
            self._top(net, params, inputs - inputs.mean())[:, :3] + inputs.max()
        )

    def _top(self, net, params, inputs):
        first, second = net.layers(params).values()
        return second(first(inputs.reshape(len(inputs), -1)))


def test_a_faulty_rule_is_caught():
    failed = failures(ff_jax.Config(rule=Faulty(), model=ff_jax.MLP((20, 20)), batch_size=50))
    words = ["zero gradient", "true label", "uniform", "its batch", "Dead layers"]
    assert [word for word in words for name in failed if word in name] == words
