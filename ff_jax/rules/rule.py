"""What every learning rule provides."""

from collections.abc import Callable, Mapping
from typing import Any, ClassVar, NamedTuple

import jax

from ff_jax.data.dataset import Batch
from ff_jax.nets.network import Network, Params
from ff_jax.part import Part


class Losses(NamedTuple):
    """Each loss and metric is a scalar: the mean over the batch."""

    by_group: Mapping[str, jax.Array]
    running: Any = None  # The running state after this batch.
    metrics: Mapping[str, jax.Array] = {}


class Prediction(NamedTuple):
    """Scores are [batch, outputs]; the highest names the class. Activities are [batch, units]."""

    scores: jax.Array
    layer_scores: Mapping[str, jax.Array] = {}
    activities: Mapping[str, jax.Array] = {}


# Averages a function (prediction, targets) -> [batch, ...] over a set of examples.
MeanOver = Callable[[Callable[[Prediction, jax.Array], Any]], Any]


class Rule(Part):
    """Three pure functions. Inputs arrive scaled, as float32 [batch, *input_shape].

    The step descends the sum of the losses, so a rule keeps learning local by putting
    `stop_gradient` between its layers.
    """

    # Whether each loss trains its own group only. A stage then skips the other groups' losses.
    local: ClassVar[bool] = True

    def init(self, net: Network, key: jax.Array) -> tuple[Params, Any]:
        """Returns weights by group, and any running state. May refuse `net` by `InputError`."""
        raise NotImplementedError

    def loss(
        self, net: Network, params: Params, running: Any, batch: Batch, key: jax.Array
    ) -> Losses:
        raise NotImplementedError

    def predict(self, net: Network, params: Params, running: Any, inputs: jax.Array) -> Prediction:
        """An example's prediction must not depend on the others in its batch."""
        raise NotImplementedError

    @property
    def tries_every_label(self) -> bool:
        """Whether prediction holds each layer's activities once per class, which takes memory."""
        return False

    @property
    def needs_validation(self) -> bool:
        """Whether to call `validate` before each evaluation."""
        return False

    def validate(self, net: Network, running: Any, mean_over: MeanOver) -> Any:
        """Returns the running state, with what only prediction uses chosen on validation data."""
        return running
