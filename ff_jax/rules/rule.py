"""What every learning rule provides."""

import dataclasses
from collections.abc import Sequence
from typing import Any, ClassVar, Self

import jax
import jax.numpy as jnp

from ff_jax.data.dataset import Batch
from ff_jax.errors import InputError
from ff_jax.nets.network import BlockSize, Network, Params
from ff_jax.nets.normalization import Normalization
from ff_jax.part import Part, field_types
from ff_jax.rules.parts import scoring
from ff_jax.rules.parts.readout import Readout
from ff_jax.rules.results import Gradients, Losses, MeanOver, Prediction

NET_FIELDS = ("normalization", "shortcuts")


class Rule(Part, abstract=True):
    """Pure functions: `init`, `predict`, and `loss` or else `gradients`.

    Inputs arrive scaled, as float32 [batch, *input_shape]. The step descends the sum of the losses,
    so a rule keeps learning local by putting `stop_gradient` between its layers.
    """

    # Whether each group learns from its own loss only. A stage then logs only its groups' losses.
    local: ClassVar[bool] = True
    usual_normalization: ClassVar[Normalization | None] = "rms"

    readout: Readout | None = dataclasses.field(default=None, kw_only=True)

    def __new__(cls, *_: Any, **fields: Any) -> Self:
        cls.refuse_net_fields(list(fields))
        return super().__new__(cls)

    @classmethod
    def refuse_net_fields(cls, names: Sequence[str]) -> None:
        for name in NET_FIELDS:
            if name in names and name not in field_types(cls):
                raise InputError(f"rule.{name} belongs to the net. Set model.{name}.")

    def init(self, net: Network, key: jax.Array) -> tuple[Params, Any]:
        """Returns weights by group, and any running state. May refuse `net` by `InputError`."""
        raise NotImplementedError

    def loss(
        self, net: Network, params: Params, running: Any, batch: Batch, key: jax.Array
    ) -> Losses:
        raise InputError(f"{type(self).__name__} cannot learn. Give it `loss` or `gradients`.")

    def gradients(
        self, net: Network, params: Params, running: Any, batch: Batch, key: jax.Array
    ) -> Gradients:
        """What the optimisers descend: by default, the gradient of the summed losses."""

        def total(params: Params) -> Any:
            found = self.loss(net, params, running, batch, key)
            summed = sum(found.by_group.values(), start=jnp.float32(0))
            if summed.shape:
                raise InputError(f"A loss has shape {summed.shape}. Give its mean over the batch.")
            return (summed, [value for value, _ in found.pushes]), found

        _, pull_back, found = jax.vjp(total, params, has_aux=True)
        (gradients,) = pull_back((jnp.float32(1), [push for _, push in found.pushes]))
        return Gradients(gradients, found.running, found.by_group, found.metrics)

    def predict(self, net: Network, params: Params, running: Any, inputs: jax.Array) -> Prediction:
        """An example's prediction must not depend on the others in its batch."""
        raise NotImplementedError

    def guess(self, net: Network, params: Params, running: Any, inputs: jax.Array) -> jax.Array:
        """The present class scores, the readout's if there is one, for use in training."""
        prediction = self.predict(net.predicting, params, running, inputs)
        if isinstance(self.readout, Readout):
            return jax.lax.stop_gradient(self.readout(net, params, self.scored(net), prediction))
        return jax.lax.stop_gradient(prediction.scores)

    def scored(self, net: Network) -> list[str]:
        """The layers that take part in a prediction, and that a readout reads."""
        return list(net.blocks)

    def reach(self, net: Network) -> int:
        """The claim of a local rule: no gradient leaves a block of that many layers."""
        return 1

    def own_groups(self) -> tuple[str, ...] | None:
        """Its groups besides the layers and the readout, or None if it does not say."""
        return None

    @property
    def needs_validation(self) -> bool:
        """Whether to call `validate` before each evaluation."""
        return False

    def validate(self, net: Network, running: Any, mean_over: MeanOver) -> Any:
        """Returns the running state, with what only prediction uses chosen on validation data."""
        return running


class LayerwiseRule(Rule, abstract=True):
    """A rule with a loss for each layer, whose gradient stays in a block of `block_size` layers."""

    _: dataclasses.KW_ONLY
    block_size: BlockSize = 1
    score_layers: scoring.Layers = "all"

    def scored(self, net: Network) -> list[str]:
        return scoring.chosen(net, self.score_layers)

    def reach(self, net: Network) -> int:
        return len(net.blocks) if self.block_size == "all" else self.block_size

    def own_groups(self) -> tuple[str, ...]:
        return ()
