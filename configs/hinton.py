"""Hinton's supervised Forward-Forward, as in his released Matlab code.

python -m ff_jax.main --config=configs/hinton.py

`:paper` is the paper's 4x2000 net. `:jitter` adds its 25 shifts and 500 epochs, and needs a GPU.
"""

from ml_collections import ConfigDict

import ff_jax as ff


def get_config(variant: str = "released") -> ConfigDict:
    update = ff.SGD(learning_rate=0.01, momentum=0.9, weight_decay=0.001, schedule=ff.LateDecay())
    released = ff.Config(
        data=ff.Data(validation=10_000, mean=0.0, std=1.0),
        model=ff.MLP(widths=(1000, 1000, 1000), normalization="rms"),
        rule=ff.ForwardForward(
            label=ff.FirstPixels(on=1.0, off=0.0, normalize=True),
            negatives=ff.HardLabel(),
            goodness=ff.SumSquare(offset=1.0),
            contrast=ff.Threshold(0.0),
            contrast_weight=0.5,
            peer=ff.Peer(strength=0.03),
            score_layers="above_first",
            readout=ff.Assists(),
        ),
        optimizer=update,
        group_optimizers={"readout": update.replace(learning_rate=0.1, weight_decay=0.003)},
        batch_size=100,
        epochs=100,
        log=ff.Log(every=5),  # Trying all ten labels costs most of an epoch's time.
    )
    paper = released.replace(
        model=ff.MLP(widths=(2000,) * 4, normalization="rms"),
        epochs=60,
        precision="bfloat16",
        log=ff.Log(every=20),
    )
    jitter = paper.replace(augment=ff.Augment(shift=(-2, 2), wrap=False), epochs=500)
    return ff.pick(variant, released=released, paper=paper, jitter=jitter)
