"""What is known of a figure before it is drawn."""

from collections.abc import Callable
from typing import NamedTuple


class Picture(NamedTuple):
    """`draw(result, target, **options)` fills one Axes, or a whole Figure if it `has_panels`.

    Its options are its keyword-only parameters. A `level` among them is by default the result's own.
    `size` is in inches.
    """

    draw: Callable[..., None]
    caption: str
    size: tuple[float, float] = (5.6, 3.5)
    has_panels: bool = False
