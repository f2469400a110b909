"""Each published table and benchmark, as one command: python -m experiments.NAME."""
