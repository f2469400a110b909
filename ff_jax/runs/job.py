"""A run that has passed every check."""

import dataclasses
import functools
from collections.abc import Hashable, Iterator, Sequence

import jax
import numpy as np

from ff_jax.config.schema import Config
from ff_jax.data.dataset import Dataset
from ff_jax.data.prepare import load_dataset
from ff_jax.data.readers.npz import Arrays
from ff_jax.data.section import Data
from ff_jax.data.sources import ARRAYS
from ff_jax.devices import compiler
from ff_jax.training import epoch, preflight
from ff_jax.training.step import Learner, initial_state


@dataclasses.dataclass(frozen=True, eq=False)
class Job:
    config: Config
    dataset: Dataset
    learner: Learner
    footprint: preflight.Footprint

    @property
    def notes(self) -> list[str]:
        return [
            *self.config.notes,
            *self.dataset.notes,
            *preflight.notes(self.config, self.learner),
        ]

    @functools.cached_property
    def baselines(self) -> dict[str, float]:
        """Each held-out part's error if the training part's commonest class is always named."""
        if not self.dataset.task.classes:
            return {}
        commonest = np.bincount(self.dataset.train.targets).argmax()
        return {
            f"{name}_majority_error_percent": 100 * float(np.mean(part.targets != commonest))
            for name, part in self.dataset.splits.items()
            if name != "train"
        }

    @property
    def compilation(self) -> Hashable:
        """Equal for jobs that can train side by side."""
        return self.dataset, jax.tree.structure(self.learner)

    def first_progress(self, shapes_only: bool = False) -> epoch.Progress:
        seed = np.int32(self.config.seed)
        state = preflight.state_shapes(self.learner)
        sums = dict.fromkeys(epoch.step_metrics(state, self.dataset.train), np.float32(0))
        if not shapes_only:
            state = jax.device_get(initial_state(self.learner, seed))._replace(learner=self.learner)
        order = np.full(self.learner.plan.examples, epoch.UNSHUFFLED, np.int32)
        return epoch.Progress(state, seed, np.int32(0), sums, order)  # type: ignore[arg-type]


def prepare(
    configs: Sequence[Config], arrays: Arrays | None = None, shares: int = 1
) -> Iterator[Job]:
    """Loads each data set once, and checks each config against its data and the device."""
    datasets: dict[Data, Dataset] = {}
    for config in configs:
        if arrays is not None:
            config = config.replace(data=config.data.replace(source=ARRAYS))
        if config.data not in datasets:
            datasets[config.data] = load_dataset(config.data, arrays)
        dataset = datasets[config.data]
        learner = Learner.of(config, dataset.task, dataset.sizes["train"])
        footprint = preflight.check(learner, dataset, compiler.options_for(learner), shares)
        yield Job(config, dataset, learner, footprint)
