"""Student's t kernel, whose spread is its standard deviation."""

import math
import numbers
from dataclasses import dataclass
from typing import Any

import numpy as np

from unmix.families.interface import Kernel, Parameter, finite_exp
from unmix.numerics.arrays import Array
from unmix.numerics.compiling import exact
from unmix.numerics.tails import beta_log_odds, log_beta
from unmix.numerics.vectormath import vexp, vlog


@exact
def _prepared(location: float, spread: float, df: float) -> Any:
    inverse_width, log_norm = 1 / (spread * math.sqrt(df - 2)), log_beta(df / 2, 0.5)
    return location, inverse_width, df, vlog(inverse_width) - log_norm, log_norm


@dataclass(frozen=True)
class Student(Kernel):
    name = "student"
    costs = (1.0, 140.0)
    df: Any = 4.0

    @classmethod
    def with_options(cls, **options: Any) -> Kernel:
        return LearnedStudent() if options.get("df") == "learned" else cls(**options)

    def __post_init__(self) -> None:
        if not (isinstance(self.df, numbers.Real) and 2 < float(self.df) <= 1000):
            raise ValueError(
                f"df must be a number above 2, so that components have an sd, and at most 1000, "
                f"or 'learned'; not {self.df!r}."
            )
        object.__setattr__(self, "df", float(self.df))

    @property
    def shape(self) -> float:
        return self.df

    @staticmethod
    def prepare(location: float, spread: float, shape: float) -> Any:
        return _prepared(location, spread, shape)

    @staticmethod
    def log_density(x: float, side: float, component: Any) -> float:
        location, inverse_width, df, log_height, _ = component
        return log_height - (df + 1) / 2 * vlog(1 + ((x - location) * inverse_width) ** 2)

    @staticmethod
    def log_odds(x: float, side: float, component: Any) -> float:
        location, inverse_width, df, _, log_norm = component
        square = min(((x - location) * inverse_width) ** 2, 1e300)
        log_p = -vlog(1 + square)
        outside = beta_log_odds(df / 2, 0.5, log_norm, log_p, vlog(square) + log_p)  # both tails together
        small = vexp(-abs(outside))
        return math.copysign(vlog(1 + 2 * small) if outside > 0 else vlog(2 + small) - outside, x - location)

    def describe(self, location: Array, spread: Array, *shape: Array) -> dict[str, Array]:
        return {"mean": location, "sd": spread}

    def sample(
        self, rng: np.random.Generator, location: Array, spread: Array, side: Array, *shape: Array
    ) -> Array:
        return location + spread * math.sqrt(1 - 2 / self.df) * rng.standard_t(self.df, location.shape)


@dataclass(frozen=True)
class LearnedStudent(Student):
    """`df="learned"`: the components have like degrees of freedom, most probably between 3 and 25."""

    parameters = (Parameter("log_excess_df", centre=1.5, sd=1.0, scatter=0.3),)
    df: Any = "learned"

    def __post_init__(self) -> None:
        """There is no number to check."""

    @property
    def shape(self) -> float:
        return 0.0

    @staticmethod
    def prepare(location: float, spread: float, shape: Any) -> Any:
        return _prepared(location, spread, 2 + vexp(min(max(shape[0], -10.0), 7.0)))

    def describe(self, location: Array, spread: Array, *shape: Array) -> dict[str, Array]:
        return {"mean": location, "sd": spread, "df": 2 + finite_exp(shape[0])}

    def sample(
        self, rng: np.random.Generator, location: Array, spread: Array, side: Array, *shape: Array
    ) -> Array:
        df = 2 + finite_exp(shape[0])
        return location + spread * np.sqrt(1 - 2 / df) * rng.standard_t(df)
