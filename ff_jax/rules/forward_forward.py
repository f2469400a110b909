"""The Forward-Forward algorithm (Hinton, arXiv 2212.13345)."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
from jax.lax import stop_gradient

from ff_jax.data.dataset import Batch
from ff_jax.errors import InputError
from ff_jax.nets.network import Feed, Network, Params, add_weights
from ff_jax.nets.normalization import normalize
from ff_jax.part import Positive
from ff_jax.rules.parts import scoring
from ff_jax.rules.parts.contrasts import Contrast, Threshold
from ff_jax.rules.parts.goodness import Goodness, MeanSquare
from ff_jax.rules.parts.labels import FirstPixels, LabelInput
from ff_jax.rules.parts.pairs import Pairs, UniformLabel
from ff_jax.rules.parts.peer import Peer
from ff_jax.rules.results import Losses, Prediction
from ff_jax.rules.rule import LayerwiseRule


class ForwardForward(LayerwiseRule):
    """Each layer learns by itself to give real examples more goodness than negative ones.

    A class's score is the goodness of the input under that label, summed over `score_layers`.
    A readout sees the activities under a neutral label.
    """

    label: LabelInput | None = FirstPixels()
    negatives: Pairs = UniformLabel()
    goodness: Goodness = MeanSquare()
    contrast: Contrast = Threshold()
    contrast_weight: Positive = 1.0
    peer: Peer | None = None

    def loss(
        self, net: Network, params: Params, running: Any, batch: Batch, key: jax.Array
    ) -> Losses:
        scores = functools.partial(self.guess, net, params, running, batch.inputs)
        x = self._labelled(net, *self.negatives.stacked(net.task, batch, scores, key))
        losses, means, pushes, metrics = {}, {}, [], dict[str, jax.Array]()
        for name, (_, z, h, _) in net.climb(params, x, stop_gradient, self.block_size).items():
            positive, negative = self.goodness(h)
            losses[name] = self.contrast_weight * self.contrast(positive, negative).mean()
            metrics |= self.negatives.metrics(name, positive, negative)
            if self.peer:
                means[name], push = self.peer(running[name], h[0])
                pushes.append((z[0], push))
        return Losses(losses, means or None, metrics, pushes)

    def predict(self, net: Network, params: Params, running: Any, inputs: jax.Array) -> Prediction:
        def under(codes: jax.Array) -> dict[str, jax.Array]:
            x = self._labelled(net, inputs.reshape(1, len(inputs), -1), codes)
            return {name: each.h for name, each in net.climb(params, x).items()}

        classes = net.task.outputs
        scores, goodness = jnp.zeros((len(inputs), classes)), {}
        if self.negatives.relabels:
            every_label = under(jnp.eye(classes)[:, None])
            goodness = {name: self.goodness(h).T for name, h in every_label.items()}
            scores = scoring.total(self.scored(net), goodness)
        neutral = jnp.full((1, classes), 1 / classes)
        codes = neutral if self.readout else jax.nn.one_hot(scores.argmax(1), classes)
        return Prediction(scores, goodness, {name: h[0] for name, h in under(codes[None]).items()})

    def init(self, net: Network, key: jax.Array) -> tuple[Params, Any]:
        scoring.check_layers_and_classes(net, self)
        params, layers = net.init(key), net.blocks
        if self.label:
            label_key = jax.random.fold_in(key, len(layers))
            weights = self.label.init(net.task, layers["layer_0"].units, label_key)
            add_weights(params, "layer_0", weights)
        means = self.peer and {name: self.peer.init(layer.units) for name, layer in layers.items()}
        return params, means

    def check(self) -> None:
        if self.label is None and self.negatives.relabels:
            raise InputError(
                "label=None gives the layers no label, so wrong labels are no negatives. "
                "Use rule.negatives.type=HybridImage."
            )
        if not (self.negatives.relabels or (self.readout and self.readout.predicts)):
            raise InputError(
                "readout leaves prediction to goodness, which needs a label input and wrong labels "
                "as negatives. Use rule.readout=predicts."
            )

    def _labelled(self, net: Network, inputs: jax.Array, codes: jax.Array) -> Feed:
        """inputs [k or 1, batch, features] under codes [k, batch or 1, classes]."""
        if self.label:
            return functools.partial(self.label, net.task, inputs=inputs, codes=codes)
        every = jnp.broadcast_to(inputs, (len(codes), *inputs.shape[1:]))
        return normalize(every, net.blocks["layer_0"].normalization)
