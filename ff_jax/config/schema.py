"""The root of a config."""

import dataclasses
from typing import Annotated, Any, Literal

from msgspec import Meta

from ff_jax.data.augment import Augment
from ff_jax.data.section import Data
from ff_jax.errors import InputError
from ff_jax.nets.architectures import MLP, Architecture
from ff_jax.optimizers import Adam, Optimizer
from ff_jax.part import Count, Natural, Part, Positive
from ff_jax.rules.forward_forward import ForwardForward
from ff_jax.rules.rule import Rule

Epochs = Annotated[int, Meta(ge=1, le=10**8, description="an integer from 1 to 10^8")]
Precision = Literal["float32", "tensorfloat32", "bfloat16"]
Reduction = Literal["mean", "sum"]
Kernels = Literal["fast", "plain"]


class Log(Part):
    """How often a run reports and saves. Neither changes the weights."""

    every: Epochs = 1
    checkpoint_seconds: Positive = 2.5


class Config(Part):
    """Everything that decides a run. docs/config.md explains each field."""

    name: str = "run"
    seed: Natural = 0
    epochs: Epochs = 10
    batch_size: Count = 128
    min_epoch_examples: Annotated[
        int, Meta(ge=1, le=10**7, description="an integer from 1 to 10^7")
    ] = 1
    data: Data = Data()
    augment: Augment = Augment()
    model: Architecture = MLP()
    rule: Rule = ForwardForward()
    optimizer: Optimizer = Adam()
    group_optimizers: dict[str, Optimizer] = dataclasses.field(default_factory=dict)
    reduction: Reduction = "mean"
    stages: tuple[tuple[str, ...], ...] = ()
    stage_epochs: tuple[Epochs, ...] = ()
    precision: Precision = "float32"
    log: Log = Log()
    kernels: Kernels = "fast"
    # What `resolve` did: each overridden path with its earlier value, and what to tell the user.
    changed: tuple[tuple[str, Any], ...] = dataclasses.field(default=(), compare=False, repr=False)
    notes: tuple[str, ...] = dataclasses.field(default=(), compare=False, repr=False)

    def check(self) -> None:
        if not all(self.stages):
            raise InputError(f"stages={self.stages} has an empty stage. Name a group in each.")
        stages, fixed = max(len(self.stages), 1), len(self.stage_epochs)
        if fixed >= stages:
            raise InputError(
                f"stage_epochs={self.stage_epochs} is too long for {stages} stage(s). "
                "Leave out the last stage, which takes the epochs that remain."
            )
        if self.epochs < (least := sum(self.stage_epochs) + stages - fixed):
            raise InputError(
                f"epochs={self.epochs} is too few for the stages. "
                f"Use at least {least}, or lower stage_epochs."
            )

    @property
    def stage_ends(self) -> tuple[int, ...]:
        """Each stage's last epoch. Stages with no entry in `stage_epochs` share what remains."""
        ends = [sum(self.stage_epochs[: i + 1]) for i in range(len(self.stage_epochs))]
        used, sharing = sum(self.stage_epochs), max(len(self.stages), 1) - len(ends)
        return (*ends, *(used + (self.epochs - used) * (i + 1) // sharing for i in range(sharing)))

    def retraces(self, shorter: "Config") -> bool:
        """Whether this run trains its first epochs exactly as one with fewer `epochs` did."""
        optimizers = (self.optimizer, *self.group_optimizers.values())
        scheduled = any(optimizer.schedule for optimizer in optimizers)
        return not scheduled and self.stage_ends[:-1] == shorter.stage_ends[:-1]
