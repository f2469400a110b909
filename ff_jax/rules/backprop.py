"""Backpropagation: the baseline."""

from typing import Any, ClassVar

import jax
import jax.numpy as jnp

from ff_jax.data.dataset import Batch
from ff_jax.errors import InputError
from ff_jax.nets.activations import ACROSS_CHANNELS, Activation
from ff_jax.nets.layer import Layer
from ff_jax.nets.network import Network, Params
from ff_jax.nets.normalization import Normalization
from ff_jax.part import Fraction
from ff_jax.rules.parts import scoring
from ff_jax.rules.parts.objectives import CrossEntropy, Objective, SquaredError
from ff_jax.rules.results import Losses, Prediction
from ff_jax.rules.rule import Rule


class Backprop(Rule):
    """One `objective` on a linear output layer trains every layer.

    None means cross-entropy for classes and squared error for real targets. Two classes share one
    output, whose target is 0 or 1. Identity outputs learn real targets in standardised units.
    """

    local: ClassVar[bool] = False
    usual_normalization: ClassVar[Normalization | None] = None

    objective: Objective | None = None
    output_activation: Activation = "identity"
    output_bias: bool = True
    smoothing: Fraction | None = None

    def init(self, net: Network, key: jax.Array) -> tuple[Params, None]:
        if net.task.classes is None and isinstance(self.objective, CrossEntropy):
            raise InputError(
                "rule.objective=cross_entropy needs class labels, but the targets are real. "
                "Use squared_error, or set data.targets=classes."
            )
        output, name = self._output(net), self.output_activation
        if name == "glu" or (name in ACROSS_CHANNELS and output.units == 1):
            raise InputError(
                f"rule.output_activation={name} cannot give {output.units} output(s). Try identity."
            )
        hidden_key, output_key = jax.random.split(key)
        return net.init(hidden_key) | {"output": output.init(output_key)[0]}, None

    def loss(
        self, net: Network, params: Params, running: Any, batch: Batch, key: jax.Array
    ) -> Losses:
        z, _ = self._forward(net, params, batch.inputs)
        if net.task.classes:
            targets = scoring.smoothed(net, batch.targets, self.smoothing)[:, -z.shape[1] :]
        else:
            mean, std = self._units(net)
            targets = (batch.targets.reshape(z.shape) - mean) / std
        loss, _ = self._objective(net)(z, self.output_activation, targets)
        return Losses({"output": loss / len(z)})

    def predict(self, net: Network, params: Params, running: Any, inputs: jax.Array) -> Prediction:
        z, activities = self._forward(net, params, inputs)
        _, scores = self._objective(net)(z, self.output_activation, jnp.zeros_like(z))
        if not net.task.classes:
            mean, std = self._units(net)
            scores = scores * std + mean
        elif z.shape[1] == 1:
            scores = jnp.hstack([1 - scores, scores])
        return Prediction(scores, activities=activities)

    def own_groups(self) -> tuple[str, ...]:
        return ("output",)

    def _forward(
        self, net: Network, params: Params, inputs: jax.Array
    ) -> tuple[jax.Array, dict[str, jax.Array]]:
        layers = net.climb(params, inputs)
        top = [inputs.reshape(len(inputs), -1), *(each.passed_on for each in layers.values())][-1]
        z = self._output(net).using(params["output"]).linear(top)
        return z, {name: each.h for name, each in layers.items()}

    def _output(self, net: Network) -> Layer:
        width = 1 if net.task.classes and net.task.outputs == 2 else net.task.outputs
        return net.dense("output", net.sizes[-1], width, self.output_bias)

    def _objective(self, net: Network) -> Objective:
        return self.objective or (CrossEntropy() if net.task.classes else SquaredError())

    def _units(self, net: Network) -> tuple[Any, Any]:
        is_scaled = self.output_activation == "identity"
        return (net.task.target_mean, net.task.target_std) if is_scaled else (0, 1)
