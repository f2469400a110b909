"""The one training step that serves every rule."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import optax

from ff_jax import randomness
from ff_jax.config.schema import Config, Kernels, Precision, Reduction
from ff_jax.data.augment import Augment
from ff_jax.data.dataset import Batch, Task
from ff_jax.errors import InputError
from ff_jax.kernels import one_row, rewriting, switch
from ff_jax.nets.network import Network, Params
from ff_jax.optimizers import Optimizer
from ff_jax.part import Part
from ff_jax.rules.parts.readout import Readout
from ff_jax.rules.results import Gradients, Prediction
from ff_jax.rules.rule import Rule
from ff_jax.training.plan import Groups, Plan, includes

Metrics = dict[str, jax.Array]

UPDATE_SCOPE = "update"  # Marks the step in a compiled program.
# JAX's own "bfloat16" means TF32 on a GPU, so `kernels` does that rounding.
_MATMUL_PRECISIONS = {"float32": "highest", "tensorfloat32": "high", "bfloat16": "default"}


class Learner(Part):
    """What compiled code needs of a config. Runs of equal tree structure share a compilation."""

    net: Network
    rule: Rule
    optimizer: Optimizer
    group_optimizers: dict[str, Optimizer]
    augment: Augment
    plan: Plan
    reduction: Reduction
    precision: Precision
    kernels: Kernels

    @classmethod
    def of(cls, config: Config, task: Task, examples: int) -> Self:
        model = config.model
        if model.normalization == "auto":
            model = model.replace(normalization=config.rule.usual_normalization)
        return cls(
            Network(model, task),
            config.rule,
            config.optimizer,
            config.group_optimizers,
            config.augment.suited_to(task, config.data.source),
            Plan.of(config, examples),
            config.reduction,
            config.precision,
            config.kernels,
        )

    @property
    def readout(self) -> Readout | None:
        """A user's rule may have a field of its own by that name."""
        return self.rule.readout if isinstance(self.rule.readout, Readout) else None

    def transformation(self, group: str) -> optax.GradientTransformation:
        optimizer = self.group_optimizers.get(group, self.optimizer)
        return optimizer.build(self.plan.steps_per_epoch, self.plan.epochs_of(group))

    @property
    def updates_rows(self) -> bool:
        optimizers = self.optimizer, *self.group_optimizers.values()
        is_elementwise = all(optimizer.is_elementwise for optimizer in optimizers)
        return is_elementwise and self.kernels == "fast" and switch.on_cpu()

    def update(self, group: str, gradient: Any, weight: int, before: tuple[Any, Any]) -> Any:
        """A group's weights and optimiser state, one step on along `weight` times the gradient."""

        def updated(gradient: Any, params: Any, state: Any) -> Any:
            gradient = jax.tree.map(lambda each: weight * each, gradient)
            update, state = self.transformation(group).update(gradient, state, params)
            return optax.apply_updates(params, update), state

        if not self.updates_rows:
            return updated(gradient, *before)
        rows = one_row.kept_flat(gradient), *one_row.flattened(before)
        return one_row.shaped_like(before, rewriting.call_elementwise(lambda: updated(*rows)))

    def compute[T](self, function: Callable[[], T]) -> T:
        """function(), at the config's precision and with its kernels."""
        precision = jax.default_matmul_precision(_MATMUL_PRECISIONS[self.precision])
        with precision, switch.plain(self.kernels == "plain"):
            return rewriting.call(function, bfloat16=self.precision == "bfloat16")


class TrainState(NamedTuple):
    """The rule and optimisers travel with the weights, so `step` needs nothing else."""

    learner: Learner
    params: Params
    running: Any  # The rule's.
    optimizer_states: dict[str, optax.OptState]
    statistics: dict[str, Any]  # The modules', by layer, such as batch statistics.

    @property
    def net(self) -> Network:
        """The net with a copy of the statistics."""
        copies = {name: dict(each) for name, each in self.statistics.items()}
        return self.learner.net.replace(statistics=copies)


@jax.jit
def initial_state(learner: Learner, seed: jax.Array) -> TrainState:
    key, net, rule = randomness.stream(seed, randomness.Purpose.INIT), learner.net, learner.rule
    statistics = {name: each for name, (_, each) in net.variables(key).items() if each}
    params, running = learner.compute(lambda: rule.init(net.replace(statistics=statistics), key))
    if learner.readout:
        params["readout"] = learner.readout.init(net, rule.scored(net))
    optimizer_states = {name: learner.transformation(name).init(params[name]) for name in params}
    return TrainState(learner, params, running, optimizer_states, statistics)


@functools.partial(jax.jit, static_argnames="groups")
def step(
    state: TrainState, batch: Batch, key: jax.Array, groups: Groups = None
) -> tuple[TrainState, Metrics]:
    """Takes one optimiser step under the state's rule: Forward-Forward, backprop or your own.

    `batch` holds inputs as the data set stores them; the step scales them. `groups` limits which
    groups move. The metrics are means per example, measured before the update.
    """
    learner, learning = state.learner, [name for name in state.params if includes(groups, name)]
    found, statistics = learner.compute(lambda: gradients(state, batch, key, tuple(learning)))
    weight = len(batch[0]) if learner.reduction == "sum" else 1
    params, optimizer_states = dict(state.params), dict(state.optimizer_states)
    for name in (name for name in learning if name in found.by_group):
        with jax.named_scope(UPDATE_SCOPE):
            params[name], optimizer_states[name] = learner.update(
                name, found.by_group[name], weight, (params[name], optimizer_states[name])
            )

    frozen, running = state.params.keys() - set(learning), found.running
    if isinstance(running, dict):  # What is filed under a group's name rests when the group does.
        running = running | {name: state.running[name] for name in frozen & running.keys()}
    losses = {n: v for n, v in found.losses.items() if n not in frozen or not learner.rule.local}
    metrics = {"loss": sum(losses.values(), start=jnp.float32(0))}
    metrics |= {f"{name}/loss": loss for name, loss in losses.items()}
    return TrainState(learner, params, running, optimizer_states, statistics), {
        **found.metrics,
        **metrics,
    }


def gradients(
    state: TrainState, batch: Batch, key: jax.Array, learning: tuple[str, ...]
) -> tuple[Gradients, dict[str, Any]]:
    """The rule's gradients and the readout's, and the modules' statistics after the batch."""
    (inputs, targets), (learner, params, running, *_) = batch, state
    net, rule = state.net.replace(key=key, learning=learning), learner.rule
    x = net.task.scale(inputs)
    x = net.drop(x.reshape(len(x), -1), key, 0).reshape(x.shape)
    found = rule.gradients(net, params, running, Batch(x, targets), key)
    by_group = {name: _whole(name, each, params) for name, each in found.by_group.items()}
    losses = dict(found.losses)
    if readout := learner.readout:
        prediction = rule.predict(state.net, params, running, x)
        losses["readout"], by_group["readout"] = jax.value_and_grad(
            lambda own: readout.loss(
                readout(net, {"readout": own}, rule.scored(net), prediction), targets
            )
        )(params["readout"])
    return found._replace(by_group=by_group, losses=losses), net.statistics


def _whole(group: str, gradient: Any, params: Params) -> Any:
    """Fills in zeros for the weights that a rule's own `gradients` leaves out."""
    weights = params.get(group)
    if isinstance(gradient, dict) and isinstance(weights, dict):
        gradient = jax.tree.map(jnp.zeros_like, weights) | gradient
    given, wanted = jax.tree.map(jnp.shape, (gradient, weights))
    if given != wanted:
        raise InputError(f"The rule's gradients for {group} are {given}. Give them as {wanted}.")
    return gradient


@jax.jit
def predict_step(state: TrainState, inputs: jax.Array) -> Prediction:
    """Scores one batch of inputs, given as the data set stores them."""
    (learner, params, running, *_), net = state, state.net

    def predict() -> Prediction:
        found = learner.rule.predict(net, params, running, net.task.scale(inputs))
        if not learner.readout:
            return found
        logits = learner.readout(net, params, learner.rule.scored(net), found)
        scores = logits if learner.readout.predicts else found.scores
        return Prediction(scores, {**found.layer_scores, "readout": logits}, found.activities)

    return learner.compute(predict)
