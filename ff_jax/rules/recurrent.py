"""Hinton's recurrent Forward-Forward net, in which layers hear from above as well as below."""

from typing import Annotated, Any

import jax
import jax.numpy as jnp
from msgspec import Meta

from ff_jax.data.dataset import Batch
from ff_jax.errors import InputError
from ff_jax.nets.block import Block
from ff_jax.nets.dense import Dense
from ff_jax.nets.network import Network, Params
from ff_jax.nets.normalization import normalize
from ff_jax.part import Fraction
from ff_jax.rules.parts import scoring
from ff_jax.rules.parts.contrasts import Contrast, Threshold
from ff_jax.rules.parts.goodness import Goodness, MeanSquare
from ff_jax.rules.parts.negatives import Negatives, UniformLabel
from ff_jax.rules.rule import Losses, Prediction, Rule

Iteration = Annotated[int, Meta(ge=1, le=64, description="an integer from 1 to 64")]


class Recurrent(Rule):
    """The input is clamped below and a label above. After one pass up, all layers update at once:

    h <- damping h + (1 - damping) activate(N(below) @ kernel + N(above) @ top_down + bias)

    N scales to unit RMS, and no gradient flows to earlier states. The loss is the mean over the
    inclusive range `trained_iterations`. A class's score is its goodness over `scored_iterations`.
    """

    negatives: Negatives = UniformLabel()
    goodness: Goodness = MeanSquare()
    contrast: Contrast = Threshold(1.0)
    damping: Fraction = 0.3
    trained_iterations: tuple[Iteration, Iteration] = (1, 8)
    scored_iterations: tuple[Iteration, Iteration] = (3, 5)
    score_layers: scoring.Layers = "all"

    def check(self) -> None:
        for name in ("trained_iterations", "scored_iterations"):
            first, last = getattr(self, name)
            if first > last:
                raise InputError(f"{name}={first, last} is not (first, last). Try {last, first}.")
        if not self.negatives.relabels:
            raise InputError(
                "negatives.type must give wrong labels. Use UniformLabel or HardLabel."
            )

    @property
    def tries_every_label(self) -> bool:
        return True

    def init(self, net: Network, key: jax.Array) -> tuple[Params, None]:
        scoring.check_layers_and_classes(net, self)
        scoring.chosen(net, self.score_layers)
        params = net.init(key)
        for i, (name, block) in enumerate(self._top_down(net).items(), len(params)):
            params[name]["top_down"] = block.create(jax.random.fold_in(key, i))
        return params, None

    def loss(
        self, net: Network, params: Params, running: Any, batch: Batch, key: jax.Array
    ) -> Losses:
        def scores() -> jax.Array:
            return jax.lax.stop_gradient(self.predict(net, params, running, batch.inputs).scores)

        negative = self.negatives(net.task, batch, scores, key)
        shared = negative.inputs is batch.inputs
        inputs = batch.inputs[None] if shared else jnp.stack([batch.inputs, negative.inputs])
        labels = jnp.stack([batch.targets, negative.targets])
        states = self._settle(net, params, inputs, labels, self.trained_iterations, key)
        return Losses(
            {
                name: jnp.stack([self.contrast(*self.goodness(h)) for h in history]).mean()
                for name, history in states.items()
            }
        )

    def predict(self, net: Network, params: Params, running: Any, inputs: jax.Array) -> Prediction:
        def settle(labels: jax.Array) -> dict[str, list[jax.Array]]:
            return self._settle(net, params, inputs[None], labels, self.scored_iterations)

        goodness = {
            name: jnp.stack([self.goodness(h) for h in history]).mean(0).T
            for name, history in settle(jnp.arange(net.task.outputs)[:, None]).items()
        }
        scores = scoring.total(net, self.score_layers, goodness)
        activities = {name: hs[-1][0] for name, hs in settle(scores.argmax(1)[None]).items()}
        return Prediction(scores, goodness, activities)

    def _top_down(self, net: Network) -> dict[str, Dense]:
        above = (*net.sizes[2:], net.task.outputs)
        return {
            name: Dense(inputs, block.units, initial=net.model.init, use_bias=False)
            for inputs, (name, block) in zip(above, net.blocks.items(), strict=True)
        }

    def _settle(
        self,
        net: Network,
        params: Params,
        inputs: jax.Array,
        labels: jax.Array,
        kept: tuple[int, int],
        key: jax.Array | None = None,
    ) -> dict[str, list[jax.Array]]:
        """Each layer's state [k, batch, width] at the kept iterations. A key turns dropout on.

        inputs [k or 1, batch, ...], labels [k, batch or 1]
        """
        names, layers = zip(*net.layers(params).items(), strict=True)
        tops = [block.using(params[n]["top_down"]) for n, block in self._top_down(net).items()]

        def sent(states: list[jax.Array], i: int) -> jax.Array:
            pooled = layers[i].pool(jax.lax.stop_gradient(states[i]))
            return net.drop(normalize(pooled), key, i + 1)

        # What the clamped ends send never changes.
        from_input = layers[0].linear(normalize(inputs.reshape(*inputs.shape[:2], -1)))
        from_label = tops[-1].linear(normalize(jax.nn.one_hot(labels, net.task.outputs)))
        states = [layers[0].activate(from_input)]
        for i, layer in enumerate(layers[1:]):
            states.append(layer(sent(states, i)))

        history = []
        for _ in range(kept[1]):
            signals = [sent(states, i) for i in range(len(states))]
            upward = [from_input, *map(Block.linear, layers[1:], signals)]
            downward = [*map(Block.linear, tops, signals[1:]), from_label]
            states = [
                self.damping * jax.lax.stop_gradient(old)
                + (1 - self.damping) * layer.activate(up + down)
                for old, layer, up, down in zip(states, layers, upward, downward, strict=True)
            ]
            history.append(states)
        # Until the label's effect reaches a layer, its state is the same for all k.
        shape = (len(labels), inputs.shape[1])
        return {
            name: [jnp.broadcast_to(s[i], (*shape, s[i].shape[-1])) for s in history[kept[0] - 1 :]]
            for i, name in enumerate(names)
        }
