"""Any Linen module is a layer, or is refused with the reason."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from helpers import arrays, assert_trees_close
from own_parts import ZOO, Attention, LastState, MeanAbs, Noisy, Oja, Residual, SelfContrast
from rules.one_step import DATA, KEY, descending, slow, start, step_gradient, traced

import ff_jax as ff

ONCE = {"trained_iterations": (1, 2), "scored_iterations": (2, 2)}
RULES = [
    ff.ForwardForward(),
    ff.ForwardForward(ff.LabelVectors(), ff.HardLabel(), ff.SumSquare(), peer=ff.Peer()),
    ff.ForwardForward(None, ff.HybridImage(), ff.MeanActivity(), readout=ff.Predicts()),
    ff.ForwardForward(None, SelfContrast(), MeanAbs(), readout=ff.Predicts(), block_size=2),
    ff.Recurrent(**ONCE),
    ff.LocalScores(ff.AllLabels()),
    ff.LocalScores(ff.AllLabels(MeanAbs()), block_size="all"),
    ff.LocalScores(ff.Linear(), readout=ff.Assists()),
    ff.LocalScores(ff.ChannelGroups(ff.MeanActivity())),
    ff.LocalScores(ff.SpatialEnergy(2, dropout=0.1)),
    ff.Backprop(readout=ff.Assists()),
]


@pytest.mark.parametrize(
    "rule",
    [RULES[0], *map(slow, RULES[1:])],
    ids=lambda rule: type(rule).__name__,
)
def test_every_rule_takes_maps_sequences_and_vectors(rule):
    model = ZOO.replace(pools=(1, 2, 1, 2), shortcuts=True, dropout=0.1)
    state, stepped, prediction = traced(ff.Config(model=model, rule=rule))
    assert stepped[1:] == state[1:]
    assert prediction.scores.shape == (23, 3)
    assert [h.shape[1] for h in prediction.activities.values()] == [4 * 3 * 6, 4 * 6, 2 * 3, 9]


@pytest.mark.slow
@pytest.mark.parametrize(
    "rule", [ff.ForwardForward(ff.LabelVectors(), contrast=ff.SymBa()), ff.LocalScores(ff.Linear())]
)
def test_every_layer_of_such_a_net_learns(rule):
    # Dropout comes first: higher up, it would erase the few units that carry the label.
    model = ff.Stack((Noisy(), Residual(), Attention(), LastState()))
    config = ff.Config(model=model, rule=rule, optimizer=ff.Adam(0.01), batch_size=20, epochs=20)
    run = ff.train(config, data=arrays(200, 100))
    assert max(run.result[f"layer_{i}/error_percent"] for i in range(4)) < 20


@pytest.mark.slow
@pytest.mark.parametrize(
    ("stack", "built_in"),
    [
        (ff.Stack((nn.Dense(7), nn.Dense(4))), ff.MLP((7, 4))),
        (
            ff.Stack((nn.Conv(3, (3, 3)), nn.Dense(4)), pools=(2, 1)),
            ff.ConvNet((4,), channels=(3,)),
        ),
    ],
)
def test_flaxs_own_layers_train_as_ours_do(stack, built_in):
    rule = ff.ForwardForward(contrast=ff.Threshold(1.0))
    theirs, batch, _ = start(descending(stack, rule))
    ours, *_ = start(descending(built_in, rule))
    expected = step_gradient(ours._replace(params=theirs.params), batch)
    assert_trees_close(step_gradient(theirs, batch), expected, atol=1e-6)


class Doubled(nn.Dense):
    def __call__(self, x):
        return 2 * super().__call__(x)


def test_a_subclass_of_dense_is_called_and_not_just_multiplied():
    state, batch, x = start(
        ff.Config(model=ff.Stack((Doubled(7),)), rule=ff.ForwardForward(ff.FirstPixels(1.0, 0.0)))
    )
    x[:, :3] = 0, 1, 0
    h = np.maximum(2 * x @ np.asarray(state.params["layer_0"]["kernel"]), 0)
    assert_trees_close(ff.predict_step(state, batch.inputs).scores[:, 1], (h**2).mean(1))


def outputs(module, x, *keys):
    """What a layer gives in prediction, for a key of None, or in training."""

    @jax.jit
    def run(x):
        layer = ff.Layer("layer_0", module, x.shape[1:])
        weights, statistics = layer.init(KEY)
        fields = [{"weights": weights, "statistics": dict(statistics), "key": key} for key in keys]
        return [ff.Layer("layer_0", module, x.shape[1:], **each)(x) for each in fields]

    return run(x)


class Told(nn.Module):
    def __call__(self, x, train=False):
        return x + train


class ToldOtherwise(nn.Module):
    def __call__(self, x, training=False, is_training=False, deterministic=True):
        return x + (training and is_training and not deterministic)


class ToldMoreThanItsBase(nn.PReLU):
    def __call__(self, x, train):
        return super().__call__(x) + train


@pytest.mark.parametrize(
    "module",
    [Told(), ToldOtherwise(), nn.Sequential((nn.Sequential((ToldMoreThanItsBase(),)), nn.relu))],
)
def test_a_module_is_told_whether_it_trains(module):
    assert [y.item() for y in outputs(module, np.zeros((1, 1)), None, KEY)] == [0, 1]


def test_flaxs_own_flags_are_set_where_they_are_left_open():
    x = np.float32([[1, 5], [3, 9]] * 50)
    predicted, trained = outputs(nn.BatchNorm(), x, None, KEY)
    assert_trees_close((predicted, trained), (x, np.sign(x - x.mean(0))))
    predicted, trained = outputs(nn.Dropout(0.5), x, None, KEY)
    np.testing.assert_array_equal(predicted, x)
    assert set(np.ravel(trained / x)) == {0, 2}


class Draws(nn.Module):
    @nn.compact
    def __call__(self, x):
        return jax.random.uniform(self.make_rng("own"), x.shape)


def test_each_step_and_layer_has_draws_of_its_own():
    model = ff.Stack((Draws(), Draws()))
    net = ff.Network(
        model, ff.load_dataset(ff.Config(), DATA).task, learning=("layer_0", "layer_1")
    )

    @jax.jit
    @jax.vmap
    def draws(key):
        layers = net.replace(key=key).climb(net.init(key), np.zeros((2, 35), np.float32))
        return jnp.stack([each.z[:, 0] for each in layers.values()])

    assert len(np.unique(draws(jax.random.split(KEY, 3)))) == 3 * 2 * 2


class Centred(nn.Module):
    def __call__(self, x):
        return x - x.mean()


@pytest.mark.parametrize(
    "module",
    [Centred(), *map(slow, (Noisy(), Residual(), Attention(), LastState()))],
    ids=lambda module: type(module).__name__,
)
def test_a_prediction_does_not_depend_on_its_batch(module):
    x = np.float32(np.random.default_rng(0).normal(size=(5, 4, 3, 2)))
    assert_trees_close(outputs(module, x[3:], None)[0], outputs(module, x, None)[0][3:])


class Faulty(nn.Module):
    fault: str

    @nn.compact
    def __call__(self, x, train):
        if self.fault == "sows":
            self.sow("losses", "mean", x.mean())
        if self.fault == "counts":
            self.param("order", lambda _: jnp.arange(3))
        return {"pair": (x, x), "sum": x.sum(0), "crops": x[:, int(train) :]}.get(self.fault, x)


@pytest.mark.parametrize(
    ("layers", "words"),
    [
        ((Faulty("pair"),), r"layer_0, a Faulty on inputs of shape \(7, 5, 1\).*Give one array"),
        ((Faulty("sum"),), "Give one array"),
        ((Faulty("crops"),), "Keep one shape"),
        ((Faulty("sows"),), r"state \(losses\) changes shape"),
        ((nn.BatchNorm(use_running_average=False),), "only if `train`"),
        ((Faulty("counts"),), "a weight of type int32"),
        ((nn.Dense(3, param_dtype=jnp.bfloat16),), "a weight of type bfloat16"),
        ((nn.LSTMCell(3),), "missing 1 required"),
        ((nn.Dense(4), nn.MultiHeadAttention(2)), "layer_1.*needs 2 axes for each example"),
        ((nn.Dense(4), nn.RNN(nn.GRUCell(3))), "RNN needs 2 axes"),
        ((nn.Dense(4), Residual()), r"Conv needs 3 axes for each example, and gets \(4,\)"),
        ((), "no layer to train"),
    ],
)
def test_a_module_that_cannot_be_a_layer_is_refused(layers, words):
    with pytest.raises(ff.InputError, match=words) as refusal:
        start(ff.Config(model=ff.Stack(layers)))
    assert len(str(refusal.value)) < 200


class OwnHead(nn.Module):
    @nn.compact
    def __call__(self, x):
        return nn.Dense(3, name="head")(x)


@pytest.mark.parametrize(
    ("model", "rule", "words"),
    [
        (ff.Stack((Noisy(4),)), ff.LocalScores(ff.ChannelGroups()), "4 channels among 3"),
        (ff.Stack((OwnHead(),)), ff.LocalScores(ff.Linear()), "both name a weight head"),
        (ff.Stack((Noisy(3),), ("glu",)), ff.Backprop(), "cannot halve layer_0's 3 channels"),
        (ff.Stack(), Oja(readout=ff.Predicts()), "needs hidden layers"),
    ],
)
def test_a_rule_that_cannot_use_a_layer_says_why(model, rule, words):
    with pytest.raises(ff.InputError, match=words):
        start(ff.Config(model=model, rule=rule))
