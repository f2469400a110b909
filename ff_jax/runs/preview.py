"""Compiles a config's real loop for a GPU that need not be there."""

from typing import NamedTuple

import jax

from ff_jax.config.resolve import ConfigLike, resolve
from ff_jax.data.readers.npz import Arrays
from ff_jax.devices import cards, placement
from ff_jax.devices.batching import Batching
from ff_jax.devices.program import Program
from ff_jax.kernels import switch
from ff_jax.runs.job import prepare
from ff_jax.training.memory import size

# JAX takes this share of a card, unless XLA_PYTHON_CLIENT_MEM_FRACTION says otherwise.
_USUAL_SHARE = 0.75


class Preview(NamedTuple):
    card: cards.Card
    needed: int  # Bytes on each card.
    programs: list[Program]  # One for each kind of stage.

    @property
    def fits(self) -> bool:
        return self.needed <= _USUAL_SHARE * self.card.memory

    @property
    def kernels_a_step(self) -> int:
        return max(len(program.step()) for program in self.programs)

    def __str__(self) -> str:
        usable = size(int(_USUAL_SHARE * self.card.memory))
        verdict = "It fits." if self.fits else "It does not fit. Lower the model or batch_size."
        return (
            f"Compiled for {self.card.name}, and not run.\n"
            f"Memory: {size(self.needed)} of the card's {size(self.card.memory)}, of which JAX "
            f"takes {usable} by default. {verdict}\n"
            f"Kernels a step: {self.kernels_a_step}"
        )


def preview(
    config: ConfigLike, card: str, devices: int = 1, runs: int = 1, data: Arrays | None = None
) -> Preview:
    """For one run whose batch is split over `devices` cards, or for `runs` side by side on one."""
    batching = Batching(devices, method="split") if devices > 1 else Batching(1, runs, "vmap")
    described = cards.named(card)
    absent = cards.absent_devices(described, devices)
    with switch.platform("cuda"):
        (job,) = prepare([resolve(config)], data)
        progress = job.first_progress(shapes_only=True)
        try:
            compiled = [
                placement.compiled_for(absent, batching, progress, job.dataset.splits, groups)
                for groups in dict.fromkeys(stage.groups for stage in job.learner.plan.stages)
            ]
        except jax.errors.JaxRuntimeError as error:
            if "ptxas" in str(error) and "Couldn't find" in str(error):
                raise cards.missing_compiler() from None
            raise
    needed = max(
        use.argument_size_in_bytes + use.output_size_in_bytes + use.temp_size_in_bytes
        for use in (each.memory_analysis() for each in compiled)
    )
    return Preview(described, needed, [Program(each.as_text()) for each in compiled])
