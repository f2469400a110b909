"""Forward-Forward with the SymBa loss of arXiv 2303.08418, which needs no threshold.

python -m ff_jax.main --config=configs/symba.py
"""

from ml_collections import ConfigDict

import ff_jax as ff


def get_config() -> ConfigDict:
    return ff.to_config(
        ff.Config(
            model=ff.MLP(widths=(500, 500), input_dropout=0.2, normalization="rms"),
            rule=ff.ForwardForward(
                label=ff.LabelVectors(),
                negatives=ff.HardLabel(sharpness=2.0),
                contrast=ff.SymBa(alpha=4.0),
            ),
            optimizer=ff.Adam(learning_rate=6e-3, weight_decay=0.05, schedule=ff.Cosine()),
            batch_size=128,
            epochs=20,
            log=ff.Log(every=5),
        )
    )
