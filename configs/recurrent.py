"""Hinton's recurrent Forward-Forward net, with the label clamped on top.

python -m ff_jax.main --config=configs/recurrent.py
"""

from ml_collections import ConfigDict

import ff_jax as ff


def get_config() -> ConfigDict:
    return ff.to_config(
        ff.Config(
            model=ff.MLP(widths=(500, 500)),
            rule=ff.Recurrent(contrast=ff.SymBa(alpha=4.0)),
            optimizer=ff.Adam(learning_rate=3e-3, weight_decay=0.05, schedule=ff.Cosine()),
            batch_size=128,
            epochs=30,
            log=ff.Log(every=5),
        )
    )
