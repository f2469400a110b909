"""Format version 1 has no checksum in its checkpoint, so that is held against all else known.

Its other files read as those of version 2 do, once `config.stored` has updated their configs.
"""

from pathlib import Path
from typing import Any

import numpy as np

from ff_jax.optimizers import Adam
from ff_jax.runs import records
from ff_jax.training.step import Learner


def check_checkpoint(path: Path, contents: dict[str, Any], learner: Learner) -> None:
    """Raises `ValueError` on a sign of damage."""
    saved, plan = contents["arrays"], learner.plan
    epochs = int(saved["position"]) / plan.chunks_per_epoch
    if not max((row["epoch"] for row in contents["rows"]), default=0) <= epochs <= plan.epochs:
        raise ValueError("its position does not fit its metrics")
    description, weights = records.read_model(path.with_name("model.npz"), whole=True)
    if description.get("epochs_trained") != epochs:  # The model is of an earlier save.
        weights = {}
    optimizers = (learner.optimizer, *learner.group_optimizers.values())
    # Then Adam's first moment fades before its second does.
    are_paired = all(type(each) is Adam and each.b1**2 < each.b2 for each in optimizers)
    for name, array in saved.items():
        if not np.isfinite(array).all():
            raise ValueError(f"{name} is not finite")
        if (array != weights.get(name.removeprefix("state/"), array)).any():
            raise ValueError(f"{name} is not as in model.npz")
        first_moment = saved.get(name.replace("/nu/", "/mu/"), array) if are_paired else array
        if (abs(first_moment[array == 0]) > 1e-12).any():
            raise ValueError(f"{name} has been zeroed")
