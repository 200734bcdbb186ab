"""The scale on which the components of several columns were fitted."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from unmix.data.table import standardise
from unmix.data.table_transform import Transform
from unmix.numerics.arrays import Array
from unmix.numerics.box import Box


class WorkingScale(NamedTuple):
    """Where the curves live: each column is transformed, and then standardised."""

    low: Array
    high: Array
    bend: Array
    working_centre: Array
    working_scale: Array

    @classmethod
    def plain(cls, centre: Array, scale: Array) -> "WorkingScale":
        return cls(0 * centre, 0 * centre + 1, 0 * centre, centre, scale)

    def take(self, columns: Sequence[int]) -> "WorkingScale":
        return WorkingScale(*(array[list(columns)] for array in self))

    @property
    def transform(self) -> Transform:
        return Transform(self.low, self.high, self.bend)

    def forward(self, values: Array, errors: Array | None = None) -> tuple[Array, Array | None]:
        return standardise(
            *self.transform.with_errors(values, errors), self.working_centre, self.working_scale
        )

    def of_box(self, box: Box) -> Box:
        """No column is bent where there is one."""
        unit = box.standardised(self.low, self.high - self.low)
        return unit.standardised(self.working_centre, self.working_scale)

    def inverse(self, standard: Array) -> Array:
        return self.transform.inverse(self.working_centre + self.working_scale * standard)

    def log_jacobian(self, values: Array) -> Array:
        return np.nansum(self.transform.log_slope(values) - np.log(self.working_scale), axis=1)
