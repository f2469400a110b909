"""A user's parts, written as the docs of 0.1.0 show. Stored runs hold their fingerprints."""

import jax
import jax.numpy as jnp
import optax

import ff_jax

SCALE = 0.5


class SumAbs(ff_jax.Goodness):
    offset: float = 0.5

    def __call__(self, activities):
        return SCALE * jnp.sum(jnp.abs(activities) - self.offset, axis=-1)


class LocalHeads(ff_jax.Rule):
    def init(self, net, key):
        params = net.init(key)
        for name, block in net.blocks.items():
            params[name]["head"] = jnp.zeros((block.units, net.task.outputs))
        return params, None

    def loss(self, net, params, running, batch, key):
        logits = self.predict(net, params, running, batch.inputs).layer_scores
        wanted = jax.nn.one_hot(batch.targets, net.task.outputs)
        losses = {name: optax.softmax_cross_entropy(z, wanted).mean() for name, z in logits.items()}
        return ff_jax.Losses(losses, running)

    def predict(self, net, params, running, inputs):
        x, logits = inputs.reshape(len(inputs), -1), {}
        for name, layer in net.layers(params).items():
            h = layer(jax.lax.stop_gradient(x))
            logits[name] = h @ params[name]["head"]
            x = layer.pool(h)
        return ff_jax.Prediction(sum(logits.values()), layer_scores=logits)
