"""Every preset's rule passes the checks, and each check catches the fault that it is for."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import pytest
from helpers import arrays, command, flowers, shrunk, small_flags, write_table
from own_parts import ZOO, Noisy, Oja, Residual, SelfContrast
from rules.one_step import slow

import ff_jax as ff
from ff_jax.config.resolve import preset_names
from ff_jax.runs import checks

DATA = arrays(train=440)
DEEP = ff.MLP((8, 7, 6))


@pytest.fixture
def without_runs(monkeypatch):
    """The short runs take most of the time."""
    monkeypatch.setattr(checks, "_short_runs", lambda *_: ())


def failures(config):
    return [check.name for check in ff.check_rule(config, DATA) if not check.passed]


def locality(rule, model=DEEP):
    """Whether gradients stay in their blocks, then whether they reach through any longer ones."""
    config = ff.Config(rule=rule, model=model)
    dataset = ff.load_dataset(config, DATA)
    state = ff.init_state(config, dataset)
    return [passed for _, passed in checks._locality(state, dataset.train.take(slice(16)))]


@pytest.mark.slow
@pytest.mark.parametrize("preset", sorted(set(preset_names()) - {"xor", "ff"}))
def test_a_presets_rule_passes(preset):
    assert failures(shrunk(preset, batch_size=55)) == []


@pytest.mark.slow
def test_xor_passes_on_its_four_rows():
    assert [check.passed for check in ff.check_rule("xor")] == [True] * 5


@pytest.mark.slow
def test_a_table_passes_with_the_overrides_that_read_it():
    rows = [["id", *row] if not i else [i, *row] for i, row in enumerate(flowers())]
    table = {"source": write_table("flowers.csv", rows), "ignore_columns": "id", "test_share": 0.3}
    table |= {"label_column": "label", "validation_source": write_table("more.csv", rows[:10])}
    config = ff.resolve("xor", {f"data.{name}": value for name, value in table.items()})
    assert [check.passed for check in ff.check_rule(config)] == [True] * 5


@pytest.mark.slow
def test_the_command_lists_each_check(source):
    lines = command(*small_flags(source), "--check").splitlines()
    assert [line.split()[0] for line in lines] == ["ok"] * 8


@pytest.mark.slow
@pytest.mark.parametrize(
    "rule",
    [
        ff.ForwardForward(ff.LabelVectors(), ff.HardLabel(), peer=ff.Peer(), readout="assists"),
        ff.Recurrent(trained_iterations=(2, 2), scored_iterations=(2, 2)),
        ff.LocalScores(ff.ChannelGroups(), score_layers="validated"),
        ff.LocalScores(ff.SpatialEnergy(frozen=True, dropout=0.1)),
        ff.Backprop(),
    ],
    ids=lambda rule: type(rule).__name__,
)
def test_the_checks_hold_with_convolutions(rule):
    model = ff.ConvNet((9,), channels=(6, 3), kernel_sizes=(3, 5), pools=(2, 3), dropout=0.1)
    config = ff.Config(model=model, rule=rule, batch_size=50, data=ff.Data(validation=40))
    assert failures(config) == []


@pytest.mark.slow
@pytest.mark.parametrize(
    ("rule", "model"),
    [
        (ff.LocalScores(ff.Linear(), block_size=2, readout=ff.Assists()), ZOO),
        (
            ff.ForwardForward(None, SelfContrast(), readout=ff.Predicts()),
            ff.Stack((Residual(), Noisy()), dropout=0.1),
        ),
        (Oja(readout=ff.Predicts()), ff.MLP((8, 7), inner_norm="batch", dropout=0.1)),
    ],
    ids=["blocks", "pairs", "updates"],
)
def test_the_checks_hold_with_statistics_dropout_and_random_streams(rule, model):
    assert failures(ff.Config(model=model, rule=rule, batch_size=55)) == []


class Claims(ff.LocalScores):
    """Claims blocks of `claim` layers, whatever its `block_size`."""

    claim: int = 1

    def reach(self, net):
        return self.claim


class ClaimsOfUpdates(Claims):
    def gradients(self, net, params, running, batch, key):
        return super().gradients(net, params, running, batch, key)


@pytest.mark.parametrize("kind", [Claims, slow(ClaimsOfUpdates)])
@pytest.mark.parametrize(
    ("size", "claim", "expected"),
    [
        (2, 1, [False]),
        slow(2, 2, [True, True]),
        slow("all", 2, [False, True]),
        slow(1, 2, [True, False]),
    ],
)
def test_the_reach_that_is_claimed_is_tested(kind, size, claim, expected):
    assert locality(kind(ff.Linear(), claim=claim, block_size=size)) == expected


@pytest.mark.slow
def test_a_layer_with_no_weights_does_not_count_against_a_blocks_reach():
    model = ff.Stack((nn.Dropout(0.1), nn.Dense(8), nn.Dense(7)))
    assert locality(ff.ForwardForward(block_size="all"), model) == [True, True]


class LeakyPush(ff.LocalScores):
    """Its losses are local, but it pushes on activities that were found with no cut."""

    def loss(self, net, params, running, batch, key):
        top = net.climb(params, batch.inputs)["layer_2"].h
        found = super().loss(net, params, running, batch, key)
        return found._replace(pushes=[(top, jnp.ones_like(top))])


class LeakyOja(Oja):
    """Scales the first layer's update by the top layer's activity."""

    def gradients(self, net, params, running, batch, key):
        found = super().gradients(net, params, running, batch, key)
        found.by_group["layer_0"]["kernel"] *= net.climb(params, batch.inputs)["layer_2"].h.mean()
        return found


class Signs(ff.ForwardForward):
    def gradients(self, net, params, running, batch, key):
        found = super().gradients(net, params, running, batch, key)
        return found._replace(by_group=jax.tree.map(jnp.sign, found.by_group))


@pytest.mark.parametrize(
    ("rule", "is_local"),
    [
        (Oja(), True),
        (LeakyOja(), False),
        slow(LeakyPush(ff.Linear()), False),
        slow(Signs(negatives=ff.HardLabel()), True),
    ],
    ids=lambda value: type(value).__name__,
)
def test_updates_that_no_loss_gives_are_tested_too(rule, is_local):
    assert locality(rule) == [is_local]


class ShuffledLabels(ff.UniformLabel):
    def __call__(self, task, batch, scores, key):
        return batch._replace(targets=jax.random.permutation(key, batch.targets[:].clip(max=1)))


class Faulty(ff.Rule):
    """Leaks gradient downward, takes a bare norm, and scales by its batch's maximum."""

    negatives: ff.Negatives = ShuffledLabels()

    def init(self, net, key):
        return net.init(key), None

    def loss(self, net, params, running, batch, key):
        h = self._top(net, params, batch.inputs)
        return ff.Losses({"layer_1": jnp.linalg.norm(h**2 + 0 * params["layer_1"]["bias"])})

    def predict(self, net, params, running, inputs):
        return ff.Prediction(self._top(net, params, inputs - inputs.mean())[:, :3] + inputs.max())

    def _top(self, net, params, inputs):
        first, second = net.layers(params).values()
        return second(first(inputs.reshape(len(inputs), -1)))


def test_a_faulty_rule_is_caught(without_runs):
    failed = failures(ff.Config(rule=Faulty(), model=ff.MLP((20, 20)), batch_size=50))
    words = ["zero gradient", "true label", "uniform", "its batch", "Dead layers"]
    assert [word for word in words for name in failed if word in name] == words
