"""Convolutional layers that each learn alone, from the energy of their channels.

python -m ff_jax.main --config=configs/conv.py

`:fashion` is Fashion-MNIST.
"""

from ml_collections import ConfigDict

import ff_jax as ff


def get_config(variant: str = "mnist") -> ConfigDict:
    mnist = ff.Config(
        augment=ff.Augment(warp=ff.Warp(mnist_only=True), min_side=20),
        model=ff.ConvNet(channels=(16, 32, 32, 64), pools=(2, 1, 2, 1), normalization="layer"),
        rule=ff.LocalScores(head=ff.SpatialEnergy(grid=4), score_layers="last"),
        optimizer=ff.Adam(learning_rate=8e-3, weight_decay=0.05, schedule=ff.Cosine()),
        batch_size=125,  # It divides MNIST, so there is no short batch to compile a step for.
        epochs=24,
        min_epoch_examples=2000,
        log=ff.Log(every=4),
    )
    fashion = mnist.replace(
        data=ff.Data(source="tfds:fashion_mnist"),
        augment=ff.Augment(flip=True),
        model=ff.ConvNet(channels=(32, 64, 64, 128), pools=(2, 1, 2, 1), normalization="layer"),
        rule=ff.LocalScores(
            head=ff.SpatialEnergy(sharpness=0.25, dropout=0.1), score_layers=(2, 3), smoothing=0.1
        ),
        epochs=18,
    )
    return ff.pick(variant, mnist=mnist, fashion=fashion)
