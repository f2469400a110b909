"""Flax modules as a researcher would write them, outside the package."""

import flax.linen as nn


class Residual(nn.Module):
    """Maps to maps, with batch statistics."""

    @nn.compact
    def __call__(self, x, train):
        z = nn.BatchNorm(use_running_average=not train, momentum=0.5)(nn.Conv(4, (3, 3))(x))
        return x + nn.Conv(4, (3, 3))(nn.relu(z))


class RowLSTM(nn.Module):
    """Reads an image a row at a time, and gives a sequence."""

    @nn.compact
    def __call__(self, x):
        return nn.RNN(nn.LSTMCell(6))(x.reshape(*x.shape[:2], -1))
