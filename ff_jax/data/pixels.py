"""Brings decoded images to the channels and the depth of others."""

import numpy as np

# Pillow's weights for grey, in 65,536ths.
_LUMA = np.array([19595, 38470, 7471], np.uint32)


def with_channels(images: np.ndarray, channels: int) -> np.ndarray:
    """Turns grey images [..., 1] into colour [..., 3], or back."""
    if (images.shape[-1], channels) == (1, 3):
        return np.repeat(images, 3, axis=-1)
    if (images.shape[-1], channels) == (3, 1):
        grey = (np.einsum("...c,c->...", images, _LUMA) + 2**15) >> 16
        return grey.astype(images.dtype)[..., None]
    return images


def with_depth(images: np.ndarray, depth: str) -> np.ndarray:
    """Turns uint8 images into uint16, or back, so that white stays white."""
    if (images.dtype, depth) == (np.uint8, "uint16"):
        return images * np.uint16(257)
    if (images.dtype, depth) == (np.uint16, "uint8"):
        return (images >> 8).astype(np.uint8)
    return images
