"""Heavy-tailed laws that compiled moves draw from, each with its density at any scale."""

import math

from numpy.random import Generator

from unmix.numerics.compiling import inner


@inner
def draw_logistic(rng: Generator) -> float:
    u = rng.random()
    return math.log(u / (1 - u))


@inner
def logistic_density(value: float, scale: float) -> float:
    odds = math.exp(-abs(value) / scale)
    return odds / ((1 + odds) ** 2 * scale)


@inner
def draw_student(rng: Generator) -> float:
    """Student's t with 2 degrees of freedom, times the root of 2."""
    u = rng.random()
    return (2 * u - 1) / math.sqrt(u * (1 - u))


@inner
def student_density(value: float, scale: float) -> float:
    stretch = 4 + (value / scale) ** 2
    return 2 / (scale * stretch * math.sqrt(stretch))
