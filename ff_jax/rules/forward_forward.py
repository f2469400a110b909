"""The Forward-Forward algorithm (Hinton, arXiv 2212.13345)."""

from typing import Any

import jax
import jax.numpy as jnp

from ff_jax.data.dataset import Batch
from ff_jax.errors import InputError
from ff_jax.models.activations import normalize
from ff_jax.models.mlp import Network, Params
from ff_jax.rules.contrasts import Contrast, Threshold
from ff_jax.rules.goodness import Goodness, MeanSquare
from ff_jax.rules.labels import FirstPixels, LabelInput
from ff_jax.rules.negatives import Negatives, UniformLabel
from ff_jax.rules.rule import Losses, Prediction, Rule


class ForwardForward(Rule):
    """Each layer learns by itself to give real examples more goodness than negative ones.

    A class's score is the goodness of the input under that label, summed over the layers.
    """

    label: LabelInput = FirstPixels()
    negatives: Negatives = UniformLabel()
    goodness: Goodness = MeanSquare()
    contrast: Contrast = Threshold()

    def init(self, net: Network, key: jax.Array) -> tuple[Params, None]:
        if not net.model.widths:
            raise InputError("model.widths=() leaves ForwardForward no layer. Try (500,).")
        if net.task.classes is None:
            raise InputError(
                "rule.type=ForwardForward needs class labels, but the targets are floats. "
                "Use Backprop, or give the labels as integers."
            )
        self.label.check_fit(net.task)
        return net.init(key), None

    def loss(
        self, net: Network, params: Params, running: Any, batch: Batch, key: jax.Array
    ) -> Losses:
        negative = self.negatives(net.task, batch, key)
        labels = jnp.stack([batch.targets, negative.targets])
        if negative.inputs is batch.inputs:
            z = self._enter(net, params, batch.inputs, labels)
        else:
            inputs = jnp.concatenate([batch.inputs, negative.inputs])
            z = self._enter(net, params, inputs, labels.reshape(1, -1)).reshape(*labels.shape, -1)
        return Losses(
            {
                name: self.contrast(*self.goodness(activities)).mean()
                for name, activities in self._climb(net, params, z).items()
            }
        )

    def predict(self, net: Network, params: Params, running: Any, inputs: jax.Array) -> Prediction:
        def activities(labels: jax.Array) -> dict[str, jax.Array]:
            return self._climb(net, params, self._enter(net, params, inputs, labels))

        every_label = jnp.arange(net.task.outputs)[:, None]
        goodness = {name: self.goodness(h).T for name, h in activities(every_label).items()}
        scores = jnp.stack(list(goodness.values())).sum(0)
        chosen = {name: h[0] for name, h in activities(scores.argmax(1)[None]).items()}
        return Prediction(scores, goodness, chosen)

    def _enter(
        self, net: Network, params: Params, inputs: jax.Array, labels: jax.Array
    ) -> jax.Array:
        """The first layer's pre-activations: labels [k, batch or 1] -> [k, batch, width]."""
        first = net.layers(params)["layer_0"]
        codes = jax.nn.one_hot(labels, net.task.outputs)
        return self.label(net.task, first, inputs.reshape(len(inputs), -1), codes)

    def _climb(self, net: Network, params: Params, z: jax.Array) -> dict[str, jax.Array]:
        """Every layer's activities, with no gradient from one layer to the next."""
        (name, first), *upper = net.layers(params).items()
        h = first.activate(z)
        activities = {name: h}
        for name, layer in upper:
            h = activities[name] = layer(normalize(jax.lax.stop_gradient(h)))
        return activities
