"""The backprop baseline on MNIST, with the same jitter as the Forward-Forward perceptron.

python -m ff_jax.main --config=configs/backprop.py

It reaches about 0.95% test error, in half a minute on two cores.
"""

from ml_collections import ConfigDict

import ff_jax as ff


def get_config() -> ConfigDict:
    return ff.to_config(
        ff.Config(
            augment=ff.Augment(shift=(-2, 1), min_side=20),
            model=ff.MLP(widths=(500, 500), normalization=None),
            rule=ff.Backprop(),
            optimizer=ff.Adam(learning_rate=2e-3, schedule=ff.Cosine()),
            batch_size=128,
            epochs=30,
            min_epoch_examples=2000,
        )
    )
