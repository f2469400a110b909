"""All-label contrast in two layers, for the lowest error.

python -m ff_jax.main --config=configs/ff_best.py

`:plain` has no augmentation, `:shift` only Hinton's 25 shifts. `:fashion` is Fashion-MNIST.
"""

from ml_collections import ConfigDict

import ff_jax as ff


def get_config(variant: str = "warp") -> ConfigDict:
    adam = ff.Adam(learning_rate=8e-3, weight_decay=0.05, schedule=ff.Cosine())
    warp = ff.Config(
        augment=ff.Augment(warp=ff.Warp(elastic=0.4, mnist_only=True)),
        model=ff.MLP(widths=(1000, 1000), input_dropout=0.15, normalization="layer"),
        rule=ff.LocalScores(head=ff.AllLabels(), score_layers="above_first"),
        optimizer=adam,
        batch_size=256,
        epochs=200,
        precision="bfloat16",
        log=ff.Log(every=10),
    )
    plain = warp.replace(
        augment=ff.Augment(),
        model=ff.MLP(widths=(1500, 1500), input_dropout=0.3, dropout=0.4, normalization="layer"),
        epochs=60,
    )
    shift = warp.replace(
        augment=ff.Augment(shift=(-2, 2), wrap=False),
        model=ff.MLP(widths=(1000, 1000), input_dropout=0.25, dropout=0.1, normalization="layer"),
        epochs=300,
    )
    fashion = warp.replace(
        data=ff.Data(source="tfds:fashion_mnist"),
        augment=ff.Augment(shift=(-1, 1), wrap=False, flip=True),
        model=ff.MLP(widths=(1000, 1000), input_dropout=0.05, dropout=0.05, normalization="layer"),
        rule=warp.rule.replace(smoothing=0.1),
        optimizer=adam.replace(learning_rate=5e-3),
        epochs=180,
    )
    return ff.pick(variant, warp=warp, plain=plain, shift=shift, fashion=fashion)
