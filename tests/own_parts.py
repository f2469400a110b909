"""Parts and modules as a researcher would write them, outside the package."""

from typing import ClassVar

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax

import ff_jax


class CentredFeatures(ff_jax.Rule):
    """An autoencoder layer with a running mean of its activity, then a readout of the two."""

    decay: float = 0.9

    def init(self, net, key):
        (width,) = net.model.widths
        readout = jnp.zeros((width, net.task.outputs))
        return net.init(key) | {"readout": readout}, {"mean": jnp.zeros(width)}

    def loss(self, net, params, running, batch, key):
        x = batch.inputs.reshape(len(batch.inputs), -1)
        h = net.layers(params)["layer_0"](x + 0.1 * jax.random.normal(key, x.shape))
        rebuilt = h @ params["layer_0"]["kernel"].T
        h = jax.lax.stop_gradient(h)
        logits = (h - running["mean"]) @ params["readout"]
        losses = {
            "layer_0": jnp.mean((rebuilt - x) ** 2),
            "readout": optax.softmax_cross_entropy_with_integer_labels(
                logits, batch.targets
            ).mean(),
        }
        mean = self.decay * running["mean"] + (1 - self.decay) * h.mean(0)
        return ff_jax.Losses(losses, {"mean": mean}, {"activity": h.mean()})

    def predict(self, net, params, running, inputs):
        h = net.layers(params)["layer_0"](inputs.reshape(len(inputs), -1))
        return ff_jax.Prediction((h - running["mean"]) @ params["readout"])


class Spy(ff_jax.Rule):
    """Learns nothing. Records the first feature of each example that it is shown, and its draws."""

    def init(self, net, key):
        seen = {"ids": jnp.full(6000, -1.0), "draws": jnp.zeros(6000), "count": jnp.int32(0)}
        return {"idle": jnp.zeros(1)}, seen

    def loss(self, net, params, running, batch, key):
        ids = batch.inputs.reshape(len(batch.inputs), -1)[:, 0]
        places = running["count"] + jnp.arange(len(ids))
        seen = {
            "ids": running["ids"].at[places].set(ids),
            "draws": running["draws"].at[places].set(jax.random.uniform(key, ids.shape)),
            "count": running["count"] + len(ids),
        }
        return ff_jax.Losses({"idle": ids.mean() + 0 * params["idle"].sum()}, seen)

    def predict(self, net, params, running, inputs):
        return ff_jax.Prediction(jnp.zeros((len(inputs), net.task.outputs)))


class Steep(Spy):
    """A finite loss whose gradient, squared, overflows Adam's second moment."""

    def loss(self, net, params, running, batch, key):
        return ff_jax.Losses({"idle": 1e30 * jnp.sin(params["idle"]).sum()}, running)


class Oja(ff_jax.Rule):
    """Gives updates in place of a loss: Oja's rule in each layer. It needs a readout to predict."""

    def init(self, net, key):
        return net.init(key), None

    def gradients(self, net, params, running, batch, key):
        x, found = batch.inputs.reshape(len(batch.inputs), -1), {}
        for name, (_, _, h, passed_on) in net.climb(params, x).items():
            growth = x.T @ h / len(x) - params[name]["kernel"] * (h**2).mean(0)
            found[name], x = {"kernel": -growth}, passed_on
        return ff_jax.Gradients(found)

    def predict(self, net, params, running, inputs):
        activities = {name: each.h for name, each in net.climb(params, inputs).items()}
        return ff_jax.Prediction(jnp.zeros((len(inputs), net.task.outputs)), {}, activities)


class SelfContrast(ff_jax.Pairs):
    """An image added to itself, against one added to its neighbour."""

    relabels: ClassVar[bool] = False

    def pair(self, task, batch, scores, key):
        x = batch.inputs
        return batch._replace(inputs=x + x), batch._replace(inputs=x + jnp.roll(x, 1, axis=0))


class MeanAbs(ff_jax.Goodness):
    def __call__(self, activities):
        return jnp.abs(activities).mean(-1)


class Residual(nn.Module):
    """Maps -> maps, with batch statistics."""

    channels: int = 6
    stride: int = 2

    @nn.compact
    def __call__(self, x, train):
        z = nn.Conv(self.channels, (3, 3), self.stride, use_bias=False)(x)
        z = nn.relu(nn.BatchNorm(use_running_average=not train, momentum=0.5)(z))
        return nn.Conv(self.channels, (1, 1), self.stride)(x) + nn.Conv(self.channels, (3, 3))(z)


class Attention(nn.Module):
    """Maps or sequences -> sequences, with a step for each row."""

    width: int = 6

    @nn.compact
    def __call__(self, x):
        x = nn.Dense(self.width)(x.reshape(*x.shape[:2], -1))
        return x + nn.MultiHeadAttention(2, dropout_rate=0.1)(nn.LayerNorm()(x))


class LastState(nn.Module):
    """Maps or sequences -> vectors, by an LSTM."""

    width: int = 9

    @nn.compact
    def __call__(self, x):
        return nn.RNN(nn.OptimizedLSTMCell(self.width))(x.reshape(*x.shape[:2], -1))[:, -1]


class Noisy(nn.Module):
    """Keeps its input's sides. It has dropout, and a stream that prediction draws from too."""

    width: int = 3

    @nn.compact
    def __call__(self, x, train):
        z = nn.Dense(self.width)(nn.Dropout(0.2, deterministic=not train)(x))
        return z + 0.1 * jax.random.normal(self.make_rng("jiggle"), z.shape)


# A map, a sequence twice, and a vector.
ZOO = ff_jax.Stack((Residual(), Attention(), Noisy(), LastState()))
