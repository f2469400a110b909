"""Hinton's recurrent Forward-Forward net, with the label clamped on top.

python -m ff_jax.main --config=configs/recurrent.py
"""

from ml_collections import ConfigDict

import ff_jax as ff


def get_config() -> ConfigDict:
    return ff.to_config(
        ff.Config(
            model=ff.MLP(widths=(512, 512), input_dropout=0.2, normalization="rms"),
            rule=ff.Recurrent(
                negatives=ff.HardLabel(sharpness=4.0),
                contrast=ff.SymBa(alpha=4.0),
                trained_iterations=(3, 5),
            ),
            optimizer=ff.Adam(learning_rate=6e-3, weight_decay=0.05, schedule=ff.Cosine()),
            batch_size=128,
            epochs=30,
            precision="bfloat16",
            log=ff.Log(every=5),
        )
    )
