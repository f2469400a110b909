"""Forward-Forward learning in JAX, with a backprop baseline. docs/python.md is the guide."""

from ff_jax.api import Run, init_state, load_dataset, train
from ff_jax.config.resolve import resolve
from ff_jax.config.sections import pick, to_config
from ff_jax.data.augment import Augment, jitter
from ff_jax.data.dataset import Batch, Dataset, Task
from ff_jax.data.sources import Data
from ff_jax.errors import Diverged, InputError, Interrupted
from ff_jax.model import Model, load
from ff_jax.models.mlp import MLP, Network
from ff_jax.optimizers import SGD, Adam, Cosine, Optimizer, Schedule
from ff_jax.part import Part
from ff_jax.rules.backprop import Backprop
from ff_jax.rules.contrasts import Contrast, Threshold
from ff_jax.rules.forward_forward import ForwardForward
from ff_jax.rules.goodness import Goodness, MeanSquare, SumSquare
from ff_jax.rules.labels import FirstPixels, LabelInput
from ff_jax.rules.negatives import Negatives, UniformLabel
from ff_jax.rules.rule import Losses, Prediction, Rule
from ff_jax.runner.monitor import Monitor
from ff_jax.sweeps.many import train_many
from ff_jax.training.placement import use_all_cores
from ff_jax.training.settings import Config, Log
from ff_jax.training.step import TrainState, predict_step, step
from ff_jax.verification import verify

__all__ = [
    "MLP",
    "SGD",
    "Adam",
    "Augment",
    "Backprop",
    "Batch",
    "Config",
    "Contrast",
    "Cosine",
    "Data",
    "Dataset",
    "Diverged",
    "FirstPixels",
    "ForwardForward",
    "Goodness",
    "InputError",
    "Interrupted",
    "LabelInput",
    "Log",
    "Losses",
    "MeanSquare",
    "Model",
    "Monitor",
    "Negatives",
    "Network",
    "Optimizer",
    "Part",
    "Prediction",
    "Rule",
    "Run",
    "Schedule",
    "SumSquare",
    "Task",
    "Threshold",
    "TrainState",
    "UniformLabel",
    "init_state",
    "jitter",
    "load",
    "load_dataset",
    "pick",
    "predict_step",
    "resolve",
    "step",
    "to_config",
    "train",
    "train_many",
    "use_all_cores",
    "verify",
]
