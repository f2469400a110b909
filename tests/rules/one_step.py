"""A first state on small data, and what one step does to it."""

import jax
import numpy as np
import pytest
from helpers import arrays

import ff_jax
from ff_jax.training import preflight
from ff_jax.training.step import Learner

DATA = arrays(train=23)
KEY = jax.random.key(5)


def slow(*values):
    """A case of a parametrised test that is left to `make test-all`."""
    return pytest.param(*values, marks=pytest.mark.slow)


def start(config, data=DATA):
    """The state, the training examples as one batch, and those scaled and flat in float64."""
    dataset = ff_jax.load_dataset(config, data)
    state = ff_jax.init_state(config, dataset)
    x = np.asarray(dataset.task.scale(dataset.train.inputs), np.float64)
    return state, dataset.train, x.reshape(len(x), -1)


def descending(model, rule):
    """A config whose step subtracts the gradient."""
    return ff_jax.Config(model=model, rule=rule, optimizer=ff_jax.SGD(1.0))


def step_gradient(state, batch):
    stepped, metrics = ff_jax.step(state, batch, KEY)
    return jax.tree.map(np.subtract, state.params, stepped.params), metrics


def wrong_labels(state, batch):
    return np.asarray(ff_jax.UniformLabel()(state.learner.net.task, batch, None, KEY).targets)


def traced(config, data=DATA):
    """The shapes of the first state, the next, and a prediction, with nothing compiled."""
    dataset = ff_jax.load_dataset(config, data)
    state = preflight.state_shapes(Learner.of(ff_jax.resolve(config), dataset.task, 23))
    stepped, _ = ff_jax.step.eval_shape(state, dataset.train, KEY)
    return state, stepped, ff_jax.predict_step.eval_shape(state, dataset.train.inputs)
