"""Parts as a researcher would write them, outside the package."""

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
