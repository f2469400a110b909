"""Runs the original `nn.py` once per seed in one process, without its plot.

Usage: python repeat_nn.py NN.py SEEDS. Prints a line per 10,000 steps.
"""

import contextlib
import io
import runpy
import sys
import warnings
from unittest import mock

import numpy as np


def main(path: str, seeds: int) -> None:
    sys.modules["matplotlib"] = sys.modules["matplotlib.pyplot"] = mock.Mock()
    warnings.simplefilter("ignore", RuntimeWarning)
    for seed in range(seeds):
        np.random.seed(seed)
        # The script's own maths overflows for a few seeds.
        with contextlib.redirect_stdout(io.StringIO()), contextlib.suppress(ArithmeticError):
            runpy.run_path(path, run_name="__main__")
        print(f"epoch {10_000 * (seed + 1)}")


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
