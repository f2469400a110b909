"""Marks which arrays hold a batch, so that XLA can split one run's work over devices.

The program stays that of one device, so every rule, and every random draw, is the same when split.
"""

from typing import Any

import jax
from jax.sharding import PartitionSpec

BATCH_AXIS = "batch"


def split(examples: Any, axis: int = 0) -> Any:
    """Spreads that axis of each array over the devices, if the run is split."""
    if BATCH_AXIS not in jax.sharding.get_abstract_mesh().axis_names:
        return examples
    return jax.lax.with_sharding_constraint(examples, PartitionSpec(*[None] * axis, BATCH_AXIS))
