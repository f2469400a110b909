"""Mono-Forward (arXiv 2501.09238): a linear class head per layer, with the layers trained together.

python -m ff_jax.main --config=configs/mono_forward.py

The net, augmentation, optimiser and epochs are those of backprop.py.
"""

from ml_collections import ConfigDict

import ff_jax as ff


def get_config() -> ConfigDict:
    rule = ff.LocalScores(head=ff.Linear(), score_layers="last")
    return ff.to_config(ff.resolve("backprop").replace(name="mono_forward", rule=rule))
