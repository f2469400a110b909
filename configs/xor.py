"""XOR by backprop, on all four rows at once.

python -m ff_jax.main --config=configs/xor.py
python -m ff_jax.main --config=configs/xor.py:original

`original` is the classic 2-2-1 net under plain gradient descent, which often gets stuck.
"""

from ml_collections import ConfigDict

import ff_jax as ff


def get_config(variant: str = "reliable") -> ConfigDict:
    original = ff.Config(
        data=ff.Data(source="xor", mean=0.0, std=1.0),
        model=ff.MLP(widths=(2,), activations=("elu",), init="unit_normal", normalization=None),
        rule=ff.Backprop(objective=ff.SquaredError(), output_activation="elu", output_bias=False),
        optimizer=ff.SGD(learning_rate=0.01),
        reduction="sum",
        batch_size=4,
        epochs=10_000,
        log=ff.Log(every=100),
    )
    reliable = original.replace(
        model=ff.MLP(widths=(16,), activations=("elu",), normalization=None),
        rule=ff.Backprop(objective=ff.SquaredError()),
        optimizer=ff.Adam(learning_rate=0.01),
        epochs=1000,
        log=ff.Log(every=10),
    )
    return ff.pick(variant, reliable=reliable, original=original)
