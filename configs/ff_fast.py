"""All-label contrast in one layer: about 1.0% test error on MNIST, in seconds.

python -m ff_jax.main --config=configs/ff_fast.py
"""

from ml_collections import ConfigDict

import ff_jax as ff


def get_config() -> ConfigDict:
    return ff.to_config(
        ff.Config(
            augment=ff.Augment(warp=ff.Warp(), min_side=20),
            model=ff.MLP(widths=(1000,)),
            rule=ff.LocalScores(head=ff.AllLabels()),
            optimizer=ff.Adam(learning_rate=0.01, weight_decay=0.05, schedule=ff.Cosine()),
            batch_size=256,
            epochs=16,
            min_epoch_examples=6000,
        )
    )
