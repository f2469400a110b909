"""One Forward-Forward layer on MNIST: the perceptron of arXiv 2304.03189.

python -m ff_jax.main --config=configs/ff.py

It reaches about 2.1% test error, in two minutes on two cores.
"""

from ml_collections import ConfigDict

import ff_jax as ff


def get_config() -> ConfigDict:
    return ff.to_config(
        ff.Config(
            data=ff.Data(source="mnist", mean=0.1307, std=0.3081),
            augment=ff.Augment(shift=(-2, 1), wrap=True),  # The paper's code never shifts by +2.
            model=ff.MLP(widths=(125,), activations=("relu",), init="uniform", normalization="rms"),
            rule=ff.ForwardForward(
                label=ff.FirstPixels(),
                negatives=ff.UniformLabel(),
                goodness=ff.MeanSquare(),
                contrast=ff.Threshold(10.0),
            ),
            optimizer=ff.Adam(learning_rate=3e-4),
            reduction="sum",
            batch_size=10,
            epochs=250,
        )
    )
