"""Flax modules as layers, and what passes between them."""
