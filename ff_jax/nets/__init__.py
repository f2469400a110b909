"""Flax blocks and the networks made of them. The only place that imports Linen."""
