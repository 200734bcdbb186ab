"""The exponential kernel: Weibull's with a shape of 1."""

from unmix.families.interface import finite_exp
from unmix.families.weibull import GUMBEL_SD, Weibull
from unmix.numerics.arrays import Array


class Exponential(Weibull):
    name = "exponential"

    @property
    def only_spread(self) -> float:
        return GUMBEL_SD

    def describe(self, location: Array, spread: Array, *shape: Array) -> dict[str, Array]:
        return {"mean": finite_exp(location)}
