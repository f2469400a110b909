"""All-label contrast in one layer: under 1.0% test error on MNIST, in seconds.

python -m ff_jax.main --config=configs/ff_fast.py

`:sprint` is the quickest way to 2.0%.
"""

from ml_collections import ConfigDict

import ff_jax as ff


def get_config(variant: str = "fast") -> ConfigDict:
    fast = ff.Config(
        augment=ff.Augment(warp=ff.Warp(mnist_only=True), min_side=20),
        model=ff.MLP(widths=(1000,), normalization="layer"),
        rule=ff.LocalScores(head=ff.AllLabels()),
        optimizer=ff.Adam(learning_rate=0.01, weight_decay=0.05, schedule=ff.Cosine()),
        batch_size=250,  # It divides MNIST, so there is no short batch to compile a step for.
        epochs=16,
        min_epoch_examples=12_000,
    )
    sprint = fast.replace(
        augment=ff.Augment(shift=(-1, 1), min_side=20),
        model=ff.MLP(widths=(512,), normalization="layer"),
        optimizer=fast.optimizer.replace(learning_rate=0.02),
        batch_size=200,
        epochs=2,
        log=ff.Log(every=2),
    )
    return ff.pick(variant, fast=fast, sprint=sprint)
