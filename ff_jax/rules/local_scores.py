"""A cross-entropy per layer, with no negative pass."""

from typing import Any, Literal

import jax
import jax.numpy as jnp
import optax

from ff_jax.data.dataset import Batch
from ff_jax.nets.network import Network, Params
from ff_jax.nets.normalization import Normalization
from ff_jax.part import Fraction
from ff_jax.rules.parts import scoring
from ff_jax.rules.parts.heads import AllLabels, Head
from ff_jax.rules.rule import Losses, MeanOver, Prediction, Rule


class LocalScores(Rule):
    """Each layer's `head` scores every class, and its cross-entropy trains that layer alone.

    What a layer passes on holds no label. Prediction adds the scores of `score_layers`, or with
    "validated" those of the adjacent layers that err least on the validation data.

    With `shortcuts`, each layer above the first adds its input to what it passes on, so that depth
    keeps what a greedy layer would discard. `smoothing` is a share of the label spread evenly.
    """

    head: Head = AllLabels()
    normalization: Normalization | None = "layer"
    score_layers: scoring.Layers | Literal["validated"] = "all"
    shortcuts: bool = False
    smoothing: Fraction | None = None

    @property
    def tries_every_label(self) -> bool:
        return isinstance(self.head, AllLabels)

    @property
    def needs_validation(self) -> bool:
        return self.score_layers == "validated"

    def init(self, net: Network, key: jax.Array) -> tuple[Params, Any]:
        scoring.check_layers_and_classes(net, self)
        params, running = net.init(key), dict[str, Any]()
        for i, (name, block) in enumerate(net.blocks.items(), len(params)):
            weights = self.head.init(net.task.outputs, block, jax.random.fold_in(key, i))
            if self.head.is_learned:
                params[name] |= weights
            else:
                running[name] = weights
        if self.score_layers == "validated":
            running["scored"] = jnp.ones(len(params), bool)
        else:
            scoring.chosen(net, self.score_layers)
        return params, running

    def loss(
        self, net: Network, params: Params, running: Any, batch: Batch, key: jax.Array
    ) -> Losses:
        x, losses = batch.inputs.reshape(len(batch.inputs), -1), {}
        targets = scoring.smoothed(net, batch.targets, self.smoothing)
        for depth, (name, layer) in enumerate(net.layers(params).items(), 1):
            z, weights = layer.linear(x), params[name] | running.get(name, {})
            logits = self.head(net.task.outputs, layer, weights, z, jax.random.fold_in(key, depth))
            losses[name] = optax.softmax_cross_entropy(logits, targets).mean()
            # Waiting for this layer's loss keeps XLA from holding many layers in memory at once.
            h = layer.activate(z) + 0 * losses[name]
            x = net.drop(self._passed_on(net, name, x, h), key, depth)
        return Losses(losses, running)

    def predict(self, net: Network, params: Params, running: Any, inputs: jax.Array) -> Prediction:
        x, logits, activities = inputs.reshape(len(inputs), -1), {}, {}
        for name, layer in net.layers(params).items():
            z, weights = layer.linear(x), params[name] | running.get(name, {})
            logits[name] = self.head(net.task.outputs, layer, weights, z, None)
            activities[name] = layer.activate(z)
            x = self._passed_on(net, name, x, activities[name])
        if self.score_layers == "validated":
            scores = jnp.sum(scoring.stacked(net, logits), axis=-1, where=running["scored"])
        else:
            scores = scoring.total(net, self.score_layers, logits)
        return Prediction(scores, logits, activities)

    def validate(self, net: Network, running: Any, mean_over: MeanOver) -> Any:
        return running | {"scored": scoring.best_range(net, mean_over)}

    def _passed_on(self, net: Network, name: str, x: jax.Array, h: jax.Array) -> jax.Array:
        block, h = net.blocks[name], jax.lax.stop_gradient(h)
        if self.shortcuts and name != "layer_0":
            h = block.add_input(h, x, self.normalization)
        return self.head.normalize(net.task.outputs, block, block.pool(h), self.normalization)
