"""The Forward-Forward algorithm (Hinton, arXiv 2212.13345)."""

from typing import Any, Literal, NamedTuple

import jax
import jax.numpy as jnp
import optax

from ff_jax.data.dataset import Batch
from ff_jax.errors import InputError
from ff_jax.nets.block import Block
from ff_jax.nets.network import Network, Params
from ff_jax.nets.normalization import Normalization, normalize
from ff_jax.part import Positive
from ff_jax.rules.parts import scoring
from ff_jax.rules.parts.contrasts import Contrast, Threshold
from ff_jax.rules.parts.goodness import Goodness, MeanSquare
from ff_jax.rules.parts.labels import FirstPixels, LabelInput
from ff_jax.rules.parts.negatives import Negatives, UniformLabel
from ff_jax.rules.parts.peer import Peer
from ff_jax.rules.rule import Losses, Prediction, Rule


class _Activity(NamedTuple):
    """One layer, before and after its activation: [k labels, batch, width]."""

    z: jax.Array
    h: jax.Array


class ForwardForward(Rule):
    """Each layer learns by itself to give real examples more goodness than negative ones.

    A class's score is the goodness of the input under that label, summed over `score_layers`.
    A readout is a linear classifier on those layers' normalised activities under a neutral label.
    It is trained if `readout` is "predicts", or "assists", which leaves prediction to goodness
    and only guides hard negatives.
    """

    label: LabelInput | None = FirstPixels()
    negatives: Negatives = UniformLabel()
    goodness: Goodness = MeanSquare()
    contrast: Contrast = Threshold()
    contrast_weight: Positive = 1.0
    peer: Peer | None = None
    normalization: Normalization = "rms"
    score_layers: scoring.Layers = "all"
    readout: Literal["predicts", "assists"] | None = None

    def check(self) -> None:
        if self.label is None and self.negatives.relabels:
            raise InputError(
                "label=None gives the layers no label, so wrong labels are no negatives. "
                "Use rule.negatives.type=HybridImage."
            )
        if self.readout != "predicts" and (self.label is None or not self.negatives.relabels):
            raise InputError(
                f"readout={self.readout} leaves prediction to goodness, which needs a label input "
                "and wrong labels as negatives. Use rule.readout=predicts."
            )

    @property
    def tries_every_label(self) -> bool:
        return self.negatives.relabels

    def init(self, net: Network, key: jax.Array) -> tuple[Params, Any]:
        scoring.check_layers_and_classes(net, self)
        params, blocks = net.init(key), net.blocks
        sizes = dict(zip(blocks, net.sizes[1:], strict=True))
        scored_units = sum(sizes[name] for name in scoring.chosen(net, self.score_layers))
        if self.label:
            label_key = jax.random.fold_in(key, len(blocks))
            params["layer_0"] |= self.label.init(net.task, blocks["layer_0"].units, label_key)
        if self.readout:
            params["readout"] = {"kernel": jnp.zeros((scored_units, net.task.outputs))}
        means = self.peer and {name: self.peer.init(block.units) for name, block in blocks.items()}
        return params, means

    def loss(
        self, net: Network, params: Params, running: Any, batch: Batch, key: jax.Array
    ) -> Losses:
        losses, metrics, means = {}, {}, {}
        if self.readout:
            logits = self._read_out(net, params, self._neutral(net, params, batch.inputs))
            errors = optax.softmax_cross_entropy(logits, self._codes(net, batch.targets))
            losses["readout"] = errors.mean()

        def scores() -> jax.Array:
            found = logits if self.readout else self.predict(net, params, None, batch.inputs).scores
            return jax.lax.stop_gradient(found)

        negative = self.negatives(net.task, batch, scores, key)
        layers = self._climb(net, params, self._enter_pair(net, params, batch, negative), key)
        for name, (z, h) in layers.items():
            of_positive, of_negative = self.goodness(h)
            losses[name] = self.contrast_weight * self.contrast(of_positive, of_negative).mean()
            if self.peer:
                term, means[name] = self.peer(running[name], z[0], h[0])
                losses[name] += term
            if not self.negatives.relabels:  # Evaluation has no wrong label to measure these by.
                metrics[f"{name}/goodness_right"] = of_positive.mean()
                metrics[f"{name}/goodness_wrong"] = of_negative.mean()
                metrics[f"{name}/error_percent"] = 100 * (of_negative >= of_positive).mean()
        return Losses(losses, means or None, metrics)

    def predict(self, net: Network, params: Params, running: Any, inputs: jax.Array) -> Prediction:
        layer_scores = {}
        if self.negatives.relabels:
            every_label = jnp.eye(net.task.outputs)[:, None]
            layers = self._climb(net, params, self._enter(net, params, inputs, every_label))
            layer_scores = {name: self.goodness(h).T for name, (_, h) in layers.items()}
        if self.readout:
            activities = self._neutral(net, params, inputs)
            layer_scores["readout"] = self._read_out(net, params, activities)
        if self.readout == "predicts":
            return Prediction(layer_scores["readout"], layer_scores, activities)
        scores = scoring.total(net, self.score_layers, layer_scores)
        if not self.readout:
            activities = self._under(net, params, inputs, self._codes(net, scores.argmax(1)))
        return Prediction(scores, layer_scores, activities)

    def _codes(self, net: Network, labels: jax.Array) -> jax.Array:
        return jax.nn.one_hot(labels, net.task.outputs)

    def _enter(
        self, net: Network, params: Params, inputs: jax.Array, codes: jax.Array
    ) -> jax.Array:
        """First pre-activations: codes [k, batch or 1, classes] -> [k, batch, width]."""
        first, x = net.layers(params)["layer_0"], inputs.reshape(len(inputs), -1)
        if self.label is None:
            return first.linear(normalize(x, self.normalization))[None]
        return self.label(net.task, first, params["layer_0"], x, codes)

    def _enter_pair(
        self, net: Network, params: Params, positive: Batch, negative: Batch
    ) -> jax.Array:
        codes = self._codes(net, jnp.stack([positive.targets, negative.targets]))
        if not self.negatives.relabels:
            codes = jnp.full_like(codes, 1 / net.task.outputs)
        if negative.inputs is positive.inputs:
            return self._enter(net, params, positive.inputs, codes)
        inputs = jnp.concatenate([positive.inputs, negative.inputs])
        z = self._enter(net, params, inputs, codes.reshape(1, len(inputs), -1))
        return z.reshape(2, len(positive.inputs), -1)

    def _climb(
        self, net: Network, params: Params, z: jax.Array, key: jax.Array | None = None
    ) -> dict[str, _Activity]:
        """Every layer, with no gradient from one to the next. A key turns dropout on."""
        layers: dict[str, _Activity] = {}
        blocks = net.layers(params)
        for depth, (name, layer) in enumerate(blocks.items()):
            if layers:
                below = f"layer_{depth - 1}"
                passed_on = self._passed_on(blocks[below], layers[below].h)
                z = layer.linear(net.drop(passed_on, key, depth))
            layers[name] = _Activity(z, layer.activate(z))
        return layers

    def _under(
        self, net: Network, params: Params, inputs: jax.Array, codes: jax.Array
    ) -> dict[str, jax.Array]:
        """Each layer's activities [batch, width] under one code per input."""
        layers = self._climb(net, params, self._enter(net, params, inputs, codes[None]))
        return {name: h[0] for name, (_, h) in layers.items()}

    def _neutral(self, net: Network, params: Params, inputs: jax.Array) -> dict[str, jax.Array]:
        classes = net.task.outputs
        return self._under(net, params, inputs, jnp.full((1, classes), 1 / classes))

    def _read_out(
        self, net: Network, params: Params, activities: dict[str, jax.Array]
    ) -> jax.Array:
        blocks, names = net.blocks, scoring.chosen(net, self.score_layers)
        features = jnp.hstack([self._passed_on(blocks[name], activities[name]) for name in names])
        return features @ params["readout"]["kernel"]

    def _passed_on(self, block: Block, h: jax.Array) -> jax.Array:
        return normalize(block.pool(jax.lax.stop_gradient(h)), self.normalization)
