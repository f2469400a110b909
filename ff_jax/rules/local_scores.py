"""A cross-entropy per layer, with no negative pass."""

from typing import Any

import jax
import optax

from ff_jax.data.dataset import Batch
from ff_jax.models.mlp import Network, Params
from ff_jax.models.normalization import Normalization, normalize
from ff_jax.rules import scoring
from ff_jax.rules.heads import AllLabels, Head
from ff_jax.rules.rule import Losses, Prediction, Rule


class LocalScores(Rule):
    """Each layer's `head` scores every class, and its cross-entropy trains that layer alone.

    What a layer passes on holds no label. Prediction adds the scores of `score_layers`.
    """

    head: Head = AllLabels()
    normalization: Normalization | None = "layer"
    score_layers: scoring.Layers = "all"

    def init(self, net: Network, key: jax.Array) -> tuple[Params, None]:
        scoring.check_layers_and_classes(net, self)
        scoring.chosen(net, self.score_layers)
        params = net.init(key)
        for i, (name, block) in enumerate(net.blocks.items(), len(params)):
            params[name] |= self.head.init(
                net.task.outputs, block.width, jax.random.fold_in(key, i)
            )
        return params, None

    def loss(
        self, net: Network, params: Params, running: Any, batch: Batch, key: jax.Array
    ) -> Losses:
        logits = self._climb(net, params, batch.inputs, key).layer_scores
        targets = jax.nn.one_hot(batch.targets, net.task.outputs)
        return Losses(
            {k: optax.softmax_cross_entropy(v, targets).mean() for k, v in logits.items()}
        )

    def predict(self, net: Network, params: Params, running: Any, inputs: jax.Array) -> Prediction:
        return self._climb(net, params, inputs, None)

    def _climb(
        self, net: Network, params: Params, inputs: jax.Array, key: jax.Array | None
    ) -> Prediction:
        x, logits, activities = inputs.reshape(len(inputs), -1), {}, {}
        for depth, (name, layer) in enumerate(net.layers(params).items(), 1):
            z = layer.linear(x)
            logits[name], activities[name] = self.head(layer, params[name], z), layer.activate(z)
            passed_on = normalize(jax.lax.stop_gradient(activities[name]), self.normalization)
            x = net.drop(passed_on, key, depth)
        return Prediction(scoring.total(net, self.score_layers, logits), logits, activities)
