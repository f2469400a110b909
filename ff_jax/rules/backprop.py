"""Backpropagation: the baseline."""

from typing import Any, ClassVar, Literal

import jax
import jax.numpy as jnp
import optax

from ff_jax.data.dataset import Batch
from ff_jax.errors import InputError
from ff_jax.nets.activations import ACTIVATIONS, Activation
from ff_jax.nets.dense import Dense
from ff_jax.nets.network import Network, Params
from ff_jax.nets.normalization import Normalization, normalize
from ff_jax.part import Fraction
from ff_jax.rules.parts import scoring
from ff_jax.rules.rule import Losses, Prediction, Rule


class Backprop(Rule):
    """One loss on the outputs y = output_activation(z) trains every layer.

    squared_error = sum((y - target)^2) / 2, where class targets are one-hot
    cross_entropy = -log softmax(y)[class], or the sum of binary cross-entropies if y is a sigmoid

    None means cross-entropy for classes and squared error for real targets. Two classes share one
    output, whose target is 0 or 1. Identity outputs learn real targets in standardised units.
    `shortcuts` and `smoothing` are those of `LocalScores`.
    """

    local: ClassVar[bool] = False

    objective: Literal["cross_entropy", "squared_error"] | None = None
    output_activation: Activation = "identity"
    output_bias: bool = True
    normalization: Normalization | None = None
    shortcuts: bool = False
    smoothing: Fraction | None = None

    def init(self, net: Network, key: jax.Array) -> tuple[Params, None]:
        if net.task.classes is None and self.objective == "cross_entropy":
            raise InputError(
                "rule.objective=cross_entropy needs class labels, but the targets are real. "
                "Use squared_error, or set data.targets=classes."
            )
        hidden_key, output_key = jax.random.split(key)
        return net.init(hidden_key) | {"output": self._output(net).create(output_key)}, None

    def loss(
        self, net: Network, params: Params, running: Any, batch: Batch, key: jax.Array
    ) -> Losses:
        z, _ = self._forward(net, params, batch.inputs, key)
        targets = batch.targets
        if net.task.classes:
            targets = scoring.smoothed(net, targets, self.smoothing)[:, -z.shape[1] :]
        targets = targets.reshape(z.shape)
        if self._standardizes(net):
            targets = (targets - net.task.target_mean) / net.task.target_std
        if self._is_squared(net):
            losses = optax.l2_loss(self._outputs(z), targets)
        elif self._is_binary(z):
            losses = optax.sigmoid_binary_cross_entropy(self._logits(z), targets)
        else:
            losses = optax.softmax_cross_entropy(self._logits(z), targets)
        return Losses({"output": losses.sum() / len(z)})

    def predict(self, net: Network, params: Params, running: Any, inputs: jax.Array) -> Prediction:
        z, activities = self._forward(net, params, inputs, None)
        if self._is_squared(net):
            scores = self._outputs(z)
        elif self._is_binary(z):
            scores = jax.nn.sigmoid(self._logits(z))
        else:
            scores = jax.nn.softmax(self._logits(z))
        if self._standardizes(net):
            scores = scores * jnp.asarray(net.task.target_std) + jnp.asarray(net.task.target_mean)
        if z.shape[1] < net.task.outputs:
            scores = jnp.hstack([1 - scores, scores])
        return Prediction(scores, activities=activities)

    def _output(self, net: Network) -> Dense:
        width = 1 if net.task.classes and net.task.outputs == 2 else net.task.outputs
        return Dense(net.sizes[-1], width, initial=net.model.init, use_bias=self.output_bias)

    def _forward(
        self, net: Network, params: Params, inputs: jax.Array, key: jax.Array | None
    ) -> tuple[jax.Array, dict[str, jax.Array]]:
        x, activities = inputs.reshape(len(inputs), -1), {}
        for depth, (name, layer) in enumerate(net.layers(params).items(), 1):
            h = activities[name] = layer(x)
            if self.shortcuts and depth > 1:
                h = layer.add_input(h, x, self.normalization)
            passed = normalize(layer.pool(h), self.normalization, layer.pooled_shape)
            x = net.drop(passed, key, depth)
        return self._output(net).using(params["output"]).linear(x), activities

    def _outputs(self, z: jax.Array) -> jax.Array:
        return ACTIVATIONS[self.output_activation](z)

    def _logits(self, z: jax.Array) -> jax.Array:
        # The binary loss applies the sigmoid itself, in a form that cannot overflow.
        return z if self.output_activation == "sigmoid" else self._outputs(z)

    def _is_squared(self, net: Network) -> bool:
        return self.objective == "squared_error" or net.task.classes is None

    def _standardizes(self, net: Network) -> bool:
        return net.task.classes is None and self.output_activation == "identity"

    def _is_binary(self, z: jax.Array) -> bool:
        return self.output_activation == "sigmoid" or z.shape[1] == 1
