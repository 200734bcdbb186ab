"""The exponential kernel: Weibull's with a shape of 1."""

from unmix.base.arrays import Array
from unmix.model.kernels.interface import finite_exp
from unmix.model.kernels.weibull import GUMBEL_SD, Weibull


class Exponential(Weibull):
    name = "exponential"

    @property
    def only_spread(self) -> float:
        return GUMBEL_SD

    def describe(self, location: Array, spread: Array) -> dict[str, Array]:
        return {"mean": finite_exp(location)}
