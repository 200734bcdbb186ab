"""The lognormal kernel: normal on the log scale, where a row's error becomes error / value."""

from unmix.families.interface import Kernel, finite_exp
from unmix.families.normal import Normal, NormalWithErrors
from unmix.numerics.arrays import Array


class Lognormal(Normal):
    name = "lognormal"
    on_log_scale = True
    mean_excess = 0.5
    location_name = "median"

    def with_errors(self) -> Kernel:
        return LognormalWithErrors()

    def describe(self, location: Array, spread: Array, *shape: Array) -> dict[str, Array]:
        return {"median": finite_exp(location), "mean": finite_exp(location + spread**2 / 2), "sd": spread}


class LognormalWithErrors(Lognormal, NormalWithErrors):
    pass
