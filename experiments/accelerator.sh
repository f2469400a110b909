#!/usr/bin/env bash
# On a GPU or TPU: runs the tests, then times ff.py at widths 125 and 8000 in each precision, and 64
# seeds against one. It takes the benchmark's flags:
#
#   experiments/accelerator.sh --torch_python=PYTHON --perceptron=FFperceptron_MNIST.py
set -euo pipefail
cd "$(dirname "$0")/.."
python=${PYTHON:-python}

"$python" -c 'import sys, jax; sys.exit("error: JAX finds no GPU or TPU." if jax.default_backend() == "cpu" else 0)'
# The tests start processes of their own, which must be able to share the device.
XLA_PYTHON_CLIENT_PREALLOCATE=false "$python" -m pytest
"$python" -m experiments.benchmark --cases=accelerator "$@"
