"""The log of the gamma function without branches or library calls, so that loops over it vectorise."""

from unmix.numerics.compiling import exact
from unmix.numerics.vectormath import vlog

_LOG_ROOT_2PI = 0.9189385332046728


@exact
def vlgamma(x: float) -> float:
    """To an absolute error of 1e-11 besides rounding, for x from 1e-300 to 1e35.

    It is Stirling's series at x + 8, brought back by the recurrence Gamma(x + 1) = x Gamma(x).
    """
    z, pair = x + 8, x * (x + 7)
    inverse = 1 / z
    square = inverse * inverse
    series = inverse * (1 / 12 - square * (1 / 360 - square * (1 / 1260 - square * (1 / 1680))))
    rising = pair * (pair + 6) * (pair + 10) * (pair + 12)  # x (x + 1) ... (x + 7)
    return (z - 0.5) * vlog(z) - z + _LOG_ROOT_2PI + series - vlog(rising)
