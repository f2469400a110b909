"""Convolutional layers that each learn alone, from the energy of their channels.

python -m ff_jax.main --config=configs/conv.py

`:fashion` is Fashion-MNIST.
"""

from ml_collections import ConfigDict

import ff_jax as ff


def get_config(variant: str = "mnist") -> ConfigDict:
    mnist = ff.Config(
        augment=ff.Augment(warp=ff.Warp(), min_side=20),
        model=ff.ConvNet(channels=(32, 64, 64, 128), pools=(2, 1, 2, 1)),
        rule=ff.LocalScores(head=ff.SpatialEnergy(), score_layers="last"),
        optimizer=ff.Adam(learning_rate=0.01, weight_decay=0.05, schedule=ff.Cosine()),
        batch_size=128,
        epochs=12,
    )
    return ff.pick(variant, mnist=mnist)
