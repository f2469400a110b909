"""A deeper `conv.py`, trained for longer, for the lowest error.

python -m ff_jax.main --config=configs/conv_best.py

`:fashion` is Fashion-MNIST. `:cifar10` is untuned, and has never run on CIFAR-10 itself.
"""

from ml_collections import ConfigDict

import ff_jax as ff


def get_config(variant: str = "mnist") -> ConfigDict:
    head = ff.SpatialEnergy(grid=4, sharpness=0.25, dropout=0.1)
    rule = ff.LocalScores(head=head, score_layers=(4, 5, 6, 7))
    mnist = ff.Config(
        augment=ff.Augment(warp=ff.Warp(elastic=0.5, mnist_only=True)),
        model=ff.ConvNet(
            channels=(32, 64, 64, 128, 128, 128),
            kernel_sizes=(5, 3, 3, 3, 3, 3),
            pools=(2, 1, 2, 1, 1, 2),
            widths=(512, 512),
            normalization="layer",
            shortcuts=True,
        ),
        rule=rule,
        optimizer=ff.Adam(learning_rate=6e-3, weight_decay=0.05, schedule=ff.Cosine()),
        batch_size=125,
        epochs=60,
        log=ff.Log(every=10),
    )
    fashion = mnist.replace(
        data=ff.Data(source="tfds:fashion_mnist"),
        augment=ff.Augment(shift=(-1, 1), wrap=False, flip=True),
        model=ff.ConvNet(
            channels=(16, 32, 64, 64, 128, 128),
            pools=(1, 2, 1, 2, 1, 1),
            normalization="layer",
            shortcuts=True,
        ),
        rule=rule.replace(
            head=head.replace(grid=7, sharpness=0.1), score_layers=(3, 4, 5), smoothing=0.15
        ),
    )
    cifar10 = mnist.replace(
        data=ff.Data(source="tfds:cifar10", validation=5000),
        augment=ff.Augment(shift=(-4, 4), wrap=False, flip=True),
        model=ff.ConvNet(
            channels=(128, 256, 256, 512, 512, 512),
            pools=(1, 2, 1, 2, 2, 1),
            normalization="layer",
            shortcuts=True,
        ),
        rule=rule.replace(score_layers="validated", smoothing=0.1),
        optimizer=mnist.optimizer.replace(learning_rate=3e-3),
        epochs=200,
    )
    return ff.pick(variant, mnist=mnist, fashion=fashion, cifar10=cifar10)
