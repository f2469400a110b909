"""Hinton's unsupervised Forward-Forward: real against hybrid images, then a linear readout.

python -m ff_jax.main --config=configs/unsupervised.py
"""

from ml_collections import ConfigDict

import ff_jax as ff


def get_config() -> ConfigDict:
    update = ff.SGD(learning_rate=0.01, momentum=0.9, weight_decay=0.001, schedule=ff.LateDecay())
    return ff.to_config(
        ff.Config(
            data=ff.Data(mean=0.0, std=1.0),
            model=ff.MLP(widths=(2000,) * 3, input_dropout=0.2, normalization="rms"),
            rule=ff.ForwardForward(
                label=None,
                negatives=ff.HybridImage(blurs=4),
                goodness=ff.SumSquare(offset=1.0),
                contrast=ff.Threshold(0.0),
                contrast_weight=0.5,
                peer=ff.Peer(strength=0.03),
                readout=ff.Predicts(),
            ),
            optimizer=update,
            group_optimizers={"readout": ff.Adam(learning_rate=1e-3, schedule=ff.Cosine())},
            stages=(("layer_*",), ("readout",)),
            stage_epochs=(30,),
            batch_size=100,
            epochs=48,
            precision="bfloat16",
            log=ff.Log(every=12),
        )
    )
