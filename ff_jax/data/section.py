"""The `data` section of a config."""

from typing import Annotated, Literal

from msgspec import Meta

from ff_jax.errors import InputError
from ff_jax.part import Count, Natural, Part, Positive

Share = Annotated[float, Meta(gt=0, lt=1, description="a number between 0 and 1")]
Column = str | int  # A name, or a position in which 0 is the first and -1 the last.

# The fields that say where examples are kept.
SOURCE_FIELDS = ("source", "validation_source", "test_source")


class Data(Part):
    """Where the examples come from, and how they are split and scaled. See docs/data.md.

    A rule sees (x - mean) / std, where bytes are first divided by 255. A `mean` or `std` of None
    is measured on the training part, per channel or feature.
    """

    source: str = "mnist"
    validation: Natural = 0
    mean: float | None = None
    std: Positive | None = None
    validation_source: str | None = None
    test_source: str | None = None
    test_share: Share = 0.2
    targets: Literal["classes", "real"] | None = None
    label_column: Column | tuple[Column, ...] | None = None
    ignore_columns: tuple[Column, ...] = ()
    image_shape: tuple[Count, ...] | None = None
    resize: tuple[Count, Count] | None = None
    keep_columns: tuple[Column, ...] | None = None
    channels: Literal["first", "last"] | None = None

    def check(self) -> None:
        if self.image_shape is not None and len(self.image_shape) not in (2, 3):
            raise InputError(
                f"image_shape={self.image_shape} is not (height, width) or "
                "(height, width, channels). Try, say, (28, 28)."
            )
