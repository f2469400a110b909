"""Forward-Forward learning in JAX, with a backprop baseline. docs/python.md is the guide."""

from ff_jax.config.resolve import resolve
from ff_jax.config.schema import Config, Log
from ff_jax.config.sections import pick, to_config
from ff_jax.data.augment import Augment, jitter
from ff_jax.data.dataset import Batch, Dataset, Task
from ff_jax.data.section import Data
from ff_jax.data.warp import Transform, Warp
from ff_jax.devices.batching import use_all_cores
from ff_jax.devices.hosts import join_hosts
from ff_jax.errors import Diverged, InputError, Interrupted
from ff_jax.nets.architectures import MLP, ConvNet, Stack
from ff_jax.nets.layer import Layer
from ff_jax.nets.modules import Conv, Dense
from ff_jax.nets.network import Network
from ff_jax.optimizers import SGD, Adam, Cosine, LateDecay, Optimizer, Schedule
from ff_jax.part import Part
from ff_jax.report.write import write_report
from ff_jax.rules.backprop import Backprop
from ff_jax.rules.forward_forward import ForwardForward
from ff_jax.rules.local_scores import LocalScores
from ff_jax.rules.parts.contrasts import Contrast, SymBa, Threshold
from ff_jax.rules.parts.goodness import Goodness, MeanActivity, MeanSquare, SumSquare
from ff_jax.rules.parts.heads import AllLabels, ChannelGroups, Head, Linear, SpatialEnergy
from ff_jax.rules.parts.labels import FirstPixels, LabelInput, LabelVectors
from ff_jax.rules.parts.objectives import CrossEntropy, Objective, SquaredError
from ff_jax.rules.parts.pairs import HardLabel, HybridImage, Negatives, Pairs, UniformLabel
from ff_jax.rules.parts.peer import Peer
from ff_jax.rules.parts.readout import Assists, Predicts
from ff_jax.rules.recurrent import Recurrent
from ff_jax.rules.results import Gradients, Losses, Prediction
from ff_jax.rules.rule import LayerwiseRule, Rule
from ff_jax.runs.api import Run, init_state, load_dataset, train
from ff_jax.runs.checks import check_rule
from ff_jax.runs.model import Model, load
from ff_jax.runs.monitor import Monitor
from ff_jax.runs.verification import verify
from ff_jax.sweep.many import train_many
from ff_jax.training.step import TrainState, predict_step, step

__all__ = [
    "MLP",
    "SGD",
    "Adam",
    "AllLabels",
    "Assists",
    "Augment",
    "Backprop",
    "Batch",
    "ChannelGroups",
    "Config",
    "Contrast",
    "Conv",
    "ConvNet",
    "Cosine",
    "CrossEntropy",
    "Data",
    "Dataset",
    "Dense",
    "Diverged",
    "FirstPixels",
    "ForwardForward",
    "Goodness",
    "Gradients",
    "HardLabel",
    "Head",
    "HybridImage",
    "InputError",
    "Interrupted",
    "LabelInput",
    "LabelVectors",
    "LateDecay",
    "Layer",
    "LayerwiseRule",
    "Linear",
    "LocalScores",
    "Log",
    "Losses",
    "MeanActivity",
    "MeanSquare",
    "Model",
    "Monitor",
    "Negatives",
    "Network",
    "Objective",
    "Optimizer",
    "Pairs",
    "Part",
    "Peer",
    "Prediction",
    "Predicts",
    "Recurrent",
    "Rule",
    "Run",
    "Schedule",
    "SpatialEnergy",
    "SquaredError",
    "Stack",
    "SumSquare",
    "SymBa",
    "Task",
    "Threshold",
    "TrainState",
    "Transform",
    "UniformLabel",
    "Warp",
    "check_rule",
    "init_state",
    "jitter",
    "join_hosts",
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
    "write_report",
]
