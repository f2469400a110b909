"""The one training step that serves every rule."""

import contextlib
import functools
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import optax

from ff_jax import randomness
from ff_jax.config.schema import Config, Precision, Reduction
from ff_jax.data.augment import Augment
from ff_jax.data.dataset import Batch, Task
from ff_jax.nets.network import Network, Params
from ff_jax.optimizers import Optimizer
from ff_jax.part import Part
from ff_jax.rules.rule import Prediction, Rule
from ff_jax.training.plan import Groups, Plan, includes

Metrics = dict[str, jax.Array]

# JAX's own "bfloat16" means TF32 on a GPU, so that choice names the algorithm.
_MATMUL_PRECISIONS = {"float32": "highest", "tensorfloat32": "high", "bfloat16": "BF16_BF16_F32"}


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

    @classmethod
    def of(cls, config: Config, task: Task, examples: int) -> Self:
        return cls(
            Network(config.model, task),
            config.rule,
            config.optimizer,
            config.group_optimizers,
            config.augment if config.augment.suits(task) else Augment(),
            Plan.of(config, examples),
            config.reduction,
            config.precision,
        )

    def transformation(self, group: str) -> optax.GradientTransformation:
        optimizer = self.group_optimizers.get(group, self.optimizer)
        return optimizer.build(self.plan.steps_per_epoch, self.plan.epochs_of(group))


class TrainState(NamedTuple):
    """The rule and optimisers travel with the weights, so `step` needs nothing else."""

    learner: Learner
    params: Params
    running: Any
    optimizer_states: dict[str, optax.OptState]


def matmul_precision(precision: Precision) -> contextlib.AbstractContextManager[None]:
    return jax.default_matmul_precision(_MATMUL_PRECISIONS[precision])


@jax.jit
def initial_state(learner: Learner, seed: jax.Array) -> TrainState:
    key = randomness.stream(seed, randomness.Purpose.INIT)
    with matmul_precision(learner.precision):
        params, running = learner.rule.init(learner.net, key)
    optimizer_states = {name: learner.transformation(name).init(params[name]) for name in params}
    return TrainState(learner, params, running, optimizer_states)


@functools.partial(jax.jit, static_argnames="groups")
def step(
    state: TrainState, batch: Batch, key: jax.Array, groups: Groups = None
) -> tuple[TrainState, Metrics]:
    """Takes one optimiser step under the state's rule: Forward-Forward, backprop or your own.

    `batch` holds inputs as the data set stores them; the step scales them. `groups` limits which
    groups move. The metrics are means per example, measured before the update.
    """
    learner, rule = state.learner, state.learner.rule
    inputs, targets = batch
    x = learner.net.task.scale(inputs)
    scaled = Batch(learner.net.drop(x.reshape(len(x), -1), key, 0).reshape(x.shape), targets)
    trained = {name: weights for name, weights in state.params.items() if includes(groups, name)}

    def objective(trained: Params) -> tuple[jax.Array, tuple[Any, Metrics]]:
        result = rule.loss(learner.net, state.params | trained, state.running, scaled, key)
        frozen = state.params.keys() - trained.keys() if rule.local else ()
        losses = {name: loss for name, loss in result.by_group.items() if name not in frozen}
        total = sum(losses.values(), start=jnp.float32(0))
        metrics = {"loss": total, **{f"{name}/loss": losses[name] for name in losses}}
        weight = len(inputs) if learner.reduction == "sum" else 1
        return weight * total, (result.running, {**result.metrics, **metrics})

    with matmul_precision(learner.precision):
        gradients, (running, metrics) = jax.grad(objective, has_aux=True)(trained)
        params, optimizer_states = dict(state.params), dict(state.optimizer_states)
        for name, gradient in gradients.items():
            update, optimizer_states[name] = learner.transformation(name).update(
                gradient, optimizer_states[name], params[name]
            )
            params[name] = optax.apply_updates(params[name], update)
    return TrainState(learner, params, running, optimizer_states), metrics


@jax.jit
def predict_step(state: TrainState, inputs: jax.Array) -> Prediction:
    """Scores one batch of inputs, given as the data set stores them."""
    net, rule = state.learner.net, state.learner.rule
    with matmul_precision(state.learner.precision):
        return rule.predict(net, state.params, state.running, net.task.scale(inputs))
