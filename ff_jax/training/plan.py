"""How a run is divided into stages, epochs, chunks and steps."""

import dataclasses
import fnmatch
import functools
import math
from typing import Any, NamedTuple, Self

from ff_jax.config.schema import Config

# Checkpoints count chunks, so a change to this number needs a new format version.
_CHUNK_EXAMPLES = 1024


# Names of groups, in which `*` matches anything. None means all of them.
Groups = tuple[str, ...] | None


def includes(groups: Groups, name: str) -> bool:
    return groups is None or any(fnmatch.fnmatchcase(name, pattern) for pattern in groups)


class Stage(NamedTuple):
    groups: Groups
    start: int  # Epochs finished before it.
    end: int


@dataclasses.dataclass(frozen=True)
class Plan:
    """A chunk is a few steps whose examples are fetched and augmented together.

    A run can pause after any chunk. Its position is the number of chunks that it has finished.
    """

    examples: int  # In an epoch, which passes over the training set `passes` times.
    passes: int
    batch_size: int
    stages: tuple[Stage, ...]
    log_every: int

    @classmethod
    def of(cls, config: Config, examples: int) -> Self:
        ends = config.stage_ends
        stages = tuple(map(Stage, config.stages or [None], (0, *ends), ends))
        passes = math.ceil(config.min_epoch_examples / examples)
        batch_size = min(config.batch_size, examples)
        return cls(passes * examples, passes, batch_size, stages, config.log.every)

    @property
    def epochs(self) -> int:
        return self.stages[-1].end

    @property
    def full_steps(self) -> int:
        return self.examples // self.batch_size

    @property
    def leftover(self) -> int:
        """The size of the short batch that ends each epoch, as part of its last chunk."""
        return self.examples % self.batch_size

    @property
    def steps_per_epoch(self) -> int:
        return self.full_steps + bool(self.leftover)

    @functools.cached_property
    def steps_per_chunk(self) -> int:
        most = max(_CHUNK_EXAMPLES // self.batch_size, 1)
        return next(steps for steps in range(most, 0, -1) if self.full_steps % steps == 0)

    @property
    def chunks_per_epoch(self) -> int:
        return self.full_steps // self.steps_per_chunk

    @property
    def chunks_per_row(self) -> int:
        return min(self.log_every, self.epochs) * self.chunks_per_epoch

    @property
    def chunks(self) -> int:
        return self.epochs * self.chunks_per_epoch

    def stage_at(self, position: int) -> Stage:
        return next(stage for stage in self.stages if position < stage.end * self.chunks_per_epoch)

    def next_row(self, position: Any) -> Any:
        """The first position after this one at which a metrics row is due, or the run's end."""
        wait = self.chunks_per_row - position % self.chunks_per_row
        return position + wait - (position + wait > self.chunks) * (position + wait - self.chunks)

    def epochs_of(self, group: str) -> int:
        """For how many epochs a group trains."""
        return sum(end - start for groups, start, end in self.stages if includes(groups, group))
