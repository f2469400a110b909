"""A linear classifier on a net's activities, which any rule can take. It trains no layer."""

import math
from collections.abc import Sequence
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import optax

from ff_jax.errors import InputError
from ff_jax.nets.network import Network, Params
from ff_jax.part import Part
from ff_jax.rules.results import Prediction


class Readout(Part, abstract=True):
    """logits = features @ kernel, where the features are the pooled, normalised activities."""

    predicts: ClassVar[bool]

    def init(self, net: Network, layers: Sequence[str]) -> dict[str, jax.Array]:
        if not (layers and net.task.classes):
            raise InputError("rule.readout needs hidden layers and class labels. Set it to None.")
        features = sum(math.prod(net.blocks[name].pooled_shape) for name in layers)
        return {"kernel": jnp.zeros((features, net.task.outputs))}

    def __call__(
        self, net: Network, params: Params, layers: Sequence[str], prediction: Prediction
    ) -> jax.Array:
        if missing := [name for name in layers if name not in prediction.activities]:
            raise InputError(
                f"rule.readout needs {missing[0]}'s activities. Have predict give them."
            )
        features = [net.blocks[name].features(prediction.activities[name]) for name in layers]
        return jnp.matmul(jnp.hstack(features), params["readout"]["kernel"], precision="highest")

    def loss(self, logits: jax.Array, labels: Any) -> jax.Array:
        return optax.softmax_cross_entropy(logits, jax.nn.one_hot(labels, logits.shape[1])).mean()


class Predicts(Readout):
    """Its scores take the place of the rule's."""

    predicts: ClassVar[bool] = True


class Assists(Readout):
    """It is logged, and guides hard negatives, but the rule's own scores predict."""

    predicts: ClassVar[bool] = False
