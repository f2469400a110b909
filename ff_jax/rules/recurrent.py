"""Hinton's recurrent Forward-Forward net, in which layers hear from above as well as below."""

import functools
from typing import Annotated, Any

import jax
import jax.numpy as jnp
from jax.lax import stop_gradient
from msgspec import Meta

from ff_jax.data.dataset import Batch
from ff_jax.errors import InputError
from ff_jax.nets.layer import Layer
from ff_jax.nets.network import Cut, Network, Params, add_weights, uncut
from ff_jax.nets.normalization import normalize
from ff_jax.part import Fraction
from ff_jax.rules.parts import scoring
from ff_jax.rules.parts.contrasts import Contrast, Threshold
from ff_jax.rules.parts.goodness import Goodness, MeanSquare
from ff_jax.rules.parts.pairs import Pairs, UniformLabel
from ff_jax.rules.results import Losses, Prediction
from ff_jax.rules.rule import LayerwiseRule

Iteration = Annotated[int, Meta(ge=1, le=64, description="an integer from 1 to 64")]


class Recurrent(LayerwiseRule):
    """The input is clamped below and a label above. After one pass up, all layers update at once:

    h <- damping h + (1 - damping) activate(layer(N(below)) + N(above) @ top_down)

    N normalises, and no gradient flows to earlier states. The loss is the mean over the inclusive
    range `trained_iterations`. A class's score is its goodness over `scored_iterations`.
    """

    negatives: Pairs = UniformLabel()
    goodness: Goodness = MeanSquare()
    contrast: Contrast = Threshold(1.0)
    damping: Fraction = 0.3
    trained_iterations: tuple[Iteration, Iteration] = (1, 8)
    scored_iterations: tuple[Iteration, Iteration] = (3, 5)

    def loss(
        self, net: Network, params: Params, running: Any, batch: Batch, key: jax.Array
    ) -> Losses:
        scores = functools.partial(self.guess, net, params, running, batch.inputs)
        pair = self.negatives.stacked(net.task, batch, scores, key)
        histories = self._settle(net, params, *pair, self.trained_iterations, stop_gradient)
        return Losses(
            {
                name: jnp.stack([self.contrast(*self.goodness(h)) for h in history]).mean()
                for name, history in histories.items()
            }
        )

    def predict(self, net: Network, params: Params, running: Any, inputs: jax.Array) -> Prediction:
        def settle(codes: jax.Array) -> dict[str, list[jax.Array]]:
            flat = inputs.reshape(1, len(inputs), -1)
            return self._settle(net, params, flat, codes, self.scored_iterations, uncut)

        classes = net.task.outputs
        goodness = {
            name: jnp.stack([self.goodness(h) for h in history]).mean(0).T
            for name, history in settle(jnp.eye(classes)[:, None]).items()
        }
        scores = scoring.total(self.scored(net), goodness)
        states = settle(jax.nn.one_hot(scores.argmax(1), classes)[None])
        return Prediction(scores, goodness, {name: hs[-1][0] for name, hs in states.items()})

    def _settle(
        self,
        net: Network,
        params: Params,
        inputs: jax.Array,
        codes: jax.Array,
        kept: tuple[int, int],
        cut: Cut,
    ) -> dict[str, list[jax.Array]]:
        """Each layer's state [k, batch, units] at the kept iterations.

        inputs [k or 1, batch, features], codes [k, batch or 1, classes]
        """
        first_pass = net.climb(params, normalize(inputs), cut)
        layers, (from_input, *_), states, signals = zip(*first_pass.values(), strict=True)
        tops = [top.using(params[name]["top_down"]) for name, top in self._top_down(net).items()]
        from_label, history = tops[-1].linear(normalize(codes)), []
        for _ in range(kept[1]):
            upward = [from_input, *map(Layer.linear, layers[1:], signals)]
            downward = [*map(Layer.linear, tops, signals[1:]), from_label]
            states = tuple(
                self.damping * cut(old) + (1 - self.damping) * layer.activate(up + down)
                for old, layer, up, down in zip(states, layers, upward, downward, strict=True)
            )
            signals = tuple(map(Layer.pass_on, layers, cut(states), (None, *signals)))
            history.append(states)
        # Until the label's effect reaches a layer, its state is the same for all k.
        shape = (len(codes), inputs.shape[1])
        return {
            name: [jnp.broadcast_to(s[i], (*shape, s[i].shape[-1])) for s in history[kept[0] - 1 :]]
            for i, name in enumerate(first_pass)
        }

    def init(self, net: Network, key: jax.Array) -> tuple[Params, None]:
        scoring.check_layers_and_classes(net, self)
        params = net.init(key)
        for i, (name, top) in enumerate(self._top_down(net).items(), len(params)):
            add_weights(params, name, {"top_down": top.init(jax.random.fold_in(key, i))[0]})
        return params, None

    def check(self) -> None:
        for name in ("trained_iterations", "scored_iterations"):
            first, last = getattr(self, name)
            if first > last:
                raise InputError(f"{name}={first, last} is not (first, last). Try {last, first}.")
        if not self.negatives.relabels:
            raise InputError(
                "negatives.type must give wrong labels. Use UniformLabel or HardLabel."
            )
        if self.block_size != 1:
            raise InputError(
                f"block_size={self.block_size} cannot hold, as these layers hear only each other's "
                "earlier states. Use 1."
            )

    def _top_down(self, net: Network) -> dict[str, Layer]:
        above = (*net.sizes[2:], net.task.outputs)
        return {
            name: net.dense("top_down", inputs, layer.units, use_bias=False)
            for inputs, (name, layer) in zip(above, net.blocks.items(), strict=True)
        }
