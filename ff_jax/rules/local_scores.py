"""A cross-entropy per layer, with no negative pass."""

import dataclasses
from typing import Any, ClassVar, Literal

import jax
import jax.numpy as jnp
import optax
from jax.lax import stop_gradient

from ff_jax.data.dataset import Batch
from ff_jax.errors import InputError
from ff_jax.nets.network import Network, Params, add_weights, uncut
from ff_jax.nets.normalization import Normalization
from ff_jax.part import Fraction
from ff_jax.rules.parts import scoring
from ff_jax.rules.parts.heads import AllLabels, Head
from ff_jax.rules.results import Losses, MeanOver, Prediction
from ff_jax.rules.rule import LayerwiseRule


class LocalScores(LayerwiseRule):
    """Each layer's `head` scores every class, and its cross-entropy trains that layer alone.

    What a layer passes on holds no label. Prediction adds the scores of `score_layers`, or with
    "validated" those of the adjacent layers that err least on the validation data. `smoothing` is
    a share of the label spread evenly.
    """

    usual_normalization: ClassVar[Normalization | None] = "layer"

    head: Head = AllLabels()
    smoothing: Fraction | None = None
    _: dataclasses.KW_ONLY
    score_layers: scoring.Layers | Literal["validated"] = "all"  # type: ignore[assignment]

    def loss(
        self, net: Network, params: Params, running: Any, batch: Batch, key: jax.Array
    ) -> Losses:
        logits, _ = self._scores(net, params, running, batch.inputs, key)
        targets = scoring.smoothed(net, batch.targets, self.smoothing)
        losses = {
            name: optax.softmax_cross_entropy(z, targets).mean() for name, z in logits.items()
        }
        return Losses(losses, running)

    def _scores(
        self, net: Network, params: Params, running: Any, inputs: jax.Array, key: jax.Array | None
    ) -> tuple[dict[str, jax.Array], dict[str, jax.Array]]:
        """Each layer's logits and activities."""
        net = net.replace(channel_groups=self.head.channel_groups(net.task.outputs))
        cut = uncut if key is None else stop_gradient
        layers, logits = net.climb(params, inputs, cut, self.block_size), {}
        for depth, (name, (layer, z, _, _)) in enumerate(layers.items(), 1):
            weights = params[name] | running.get(name, {})
            own_key = None if key is None else jax.random.fold_in(key, depth)
            logits[name] = self.head(net.task.outputs, layer, weights, z, own_key)
            if logits[name].shape != (wanted := (len(z), net.task.outputs)):  # It might broadcast.
                raise InputError(f"rule.head gives {logits[name].shape}. Give logits of {wanted}.")
        return logits, {name: each.h for name, each in layers.items()}

    def predict(self, net: Network, params: Params, running: Any, inputs: jax.Array) -> Prediction:
        logits, activities = self._scores(net, params, running, inputs, None)
        if self.needs_validation:
            scores = jnp.sum(scoring.stacked(net, logits), axis=-1, where=running["scored"])
        else:
            scores = scoring.total(self.scored(net), logits)
        return Prediction(scores, logits, activities)

    def init(self, net: Network, key: jax.Array) -> tuple[Params, Any]:
        scoring.check_layers_and_classes(net, self)
        params, running = net.init(key), dict[str, Any]()
        for i, (name, layer) in enumerate(net.blocks.items(), len(params)):
            weights = self.head.init(net.task.outputs, layer, jax.random.fold_in(key, i))
            if self.head.is_learned:
                add_weights(params, name, weights)
            else:
                running[name] = weights
        if self.needs_validation:
            running["scored"] = jnp.ones(len(params), bool)
        return params, running

    def scored(self, net: Network) -> list[str]:
        return list(net.blocks) if self.needs_validation else super().scored(net)

    @property
    def needs_validation(self) -> bool:
        return self.score_layers == "validated"

    def validate(self, net: Network, running: Any, mean_over: MeanOver) -> Any:
        return running | {"scored": scoring.best_range(net, mean_over)}
