"""Data sets: reading, splitting, scaling and per-image augmentation."""
