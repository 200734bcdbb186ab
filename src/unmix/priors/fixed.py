"""Parameters that the user fixes. A result gives them back exactly, though working scales would round."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from unmix.data.working import working_location
from unmix.families.interface import Kernel
from unmix.numerics.arrays import Array

Parameters = Mapping[str, float]


@dataclass(frozen=True)
class Fixed:
    """Parameters under the kernel's names: of each `known` component, and `common` to the others.

    A known component without a spread of its own has the common one, if there is one.
    """

    kernel: Kernel
    known: tuple[Parameters, ...]
    common: Parameters

    @classmethod
    def of(cls, kernel: Kernel, settings: Mapping[str, Any]) -> Self:
        names = (kernel.location_name, kernel.spread_name)
        common = {name: settings[name] for name in names if isinstance(settings.get(name), float)}
        return cls(kernel, tuple(settings.get("known", ())), common)

    def working(self, parameters: Parameters) -> tuple[float | None, float | None]:
        """A location and a spread on the working scale, or None for one that is learned."""
        kernel = self.kernel
        centre, width = parameters.get(kernel.location_name), parameters.get(kernel.spread_name)
        return (
            None if centre is None else working_location(kernel, centre),
            kernel.only_spread if width is None else kernel.spread_for(width),
        )

    def restore(self, location: Array, spread: Array) -> None:
        """Write the fixed values into arrays whose last axis has the known components first."""
        common_location, common_spread = self.working(self.common)
        absent = np.isnan(location)
        if common_location is not None:
            location[..., len(self.known) :] = common_location
        if common_spread is not None:
            spread[:] = common_spread
        for j, parameters in enumerate(self.known):
            for array, value in zip((location, spread), self.working(parameters), strict=True):
                if value is not None:
                    array[..., j] = value
        location[absent] = spread[absent] = np.nan

    def describe(self, location: Array, spread: Array, *shape: Array) -> dict[str, Array]:
        """`Kernel.describe` for restored components, in any order."""
        described = self.kernel.describe(location, spread, *shape)
        names = (self.kernel.location_name, self.kernel.spread_name)
        for parameters in (self.common, *self.known):
            for name, array, value in zip(names, (location, spread), self.working(parameters), strict=True):
                if name in parameters and name in described:
                    described[name] = np.where(array == value, parameters[name], described[name])
        return described
