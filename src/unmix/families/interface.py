"""What a kernel must supply. Samplers and estimators know kernels only through this."""

import enum
import functools
import types
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numba
import numpy as np

from unmix.numerics.arrays import Array
from unmix.numerics.compiling import callback, exact
from unmix.numerics.memory import address_of, floats
from unmix.numerics.tails import normal_log_odds, normal_tail, tail_of_odds

KERNELS: dict[str, type["Kernel"]] = {}
"""Every kernel class that has been defined, by name."""


class Link(enum.IntEnum):
    """How a component's location bears on the working values."""

    SHIFT = 0  # they lie within a few spreads of it
    LOG_RATE = 1  # they are counts with mean side * exp(location)
    LOG_ODDS = 2  # they are successes in `side` trials, with these log odds

    @property
    def side_name(self) -> str:
        """What users call a row's side value."""
        return ("errors", "exposure", "trials")[self]


class Parameter(NamedTuple):
    """A learned parameter besides the location and the spread. It may take any real value.

    Its prior is normal. The components' values lie about a common level with the sd `scatter`, and that
    level lies about `centre` with the sd `sd`. With a `scatter` of 0, all components share one value.
    """

    name: str
    centre: float = 0.0
    sd: float = 1.0
    scatter: float = 0.0


@dataclass(frozen=True)
class Kernel:
    """The family that each component is drawn from.

    A component has a `location` and a `spread` on a working scale, which is the log of the values if
    `on_log_scale` and the values themselves otherwise. A subclass supplies scalar functions, which
    Numba compiles, and the methods `describe` and `sample`, which work on arrays.
    """

    name: ClassVar[str]
    link: ClassVar[Link] = Link.SHIFT
    parameters: ClassVar[tuple[Parameter, ...]] = ()
    """Further parameters. `prepare` gets them as `shape[0]`, `shape[1]` and so on, and `describe` and
    `sample` get one more array for each, after their other arguments."""
    on_log_scale: ClassVar[bool] = False
    scalable: ClassVar[bool] = True
    """Whether scaling the working values scales the location and spread with them."""
    has_kink: ClassVar[bool] = False
    """Whether the log density has a corner, near which the sketch needs more detail."""
    mean_excess: ClassVar[float] = 0.0
    """The mean, on the working scale, is location + mean_excess * spread**2."""
    allows_zero: ClassVar[bool] = False
    """Whether, on the log scale, a value of 0 is read as one too small to record."""
    location_name: ClassVar[str] = "mean"
    """The parameter in `describe` that the location alone fixes."""
    spread_name: ClassVar[str] = "sd"
    """The parameter in `describe` that the spread alone fixes; `spread_for` is the way back."""
    costs: ClassVar[tuple[float, float]] = (15.0, 15.0)
    """Nanoseconds that a row's density, and its log odds, roughly take. The cap on work counts with them."""
    error_scale = 0.0
    """If errors add to the values though the working scale is their log, the value to divide them by."""

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls):
            KERNELS[cls.name] = cls

    @classmethod
    def with_options(cls, **options: Any) -> "Kernel":
        """The kernel that its name and these fields stand for."""
        return cls(**options)

    @property
    def shape(self) -> float:
        """A constant that `prepare` receives, such as degrees of freedom."""
        return 0.0

    @property
    def only_spread(self) -> float | None:
        """The spread, if the family leaves it no freedom."""
        return None

    def spread_for(self, value: float) -> float:
        """The spread at which the parameter `spread_name` has this value."""
        return value

    @staticmethod
    def prepare(location: float, spread: float, shape: Any) -> Any:
        """Whatever the next functions need of a component. It is computed once for all rows."""
        return location, spread, shape

    @staticmethod
    def log_density(x: float, side: float, component: Any) -> float:
        """The log density of a working value. `side` is its row's error, exposure or trials.

        It may leave out `log_constant`, and must be finite and defined between whole numbers too.
        """
        raise NotImplementedError

    @staticmethod
    def log_odds(x: float, side: float, component: Any) -> float:
        """log P(X <= x) - log P(X > x), accurate in both tails. Intervals and truncation need it."""
        raise NotImplementedError

    @staticmethod
    def normal_score(x: float, side: float, component: Any) -> float:
        """The standard normal quantile of P(X <= x). A kernel may supply it in place of `log_odds`."""
        raise NotImplementedError

    def log_constant(self, x: Array, side: Array) -> Array | float:
        """The part of the log density that `log_density` leaves out, since no parameter changes it."""
        return 0.0

    @property
    def plain(self) -> "Kernel":
        """A quicker kernel that is the same as this one wherever the further parameters are all 0."""
        return self

    def with_errors(self) -> "Kernel":
        """This kernel for rows whose `side` is a known standard error on the working scale."""
        raise ValueError(
            f"errors cannot be combined with the {self.name} kernel. Use the normal or lognormal kernel."
        )

    def to_working(self, values: Array) -> Array:
        if not self.on_log_scale:
            return values
        with np.errstate(divide="ignore"):
            return np.log(np.maximum(values, 0))

    def from_working(self, working: Array) -> Array:
        with np.errstate(over="ignore"):
            return np.exp(working) if self.on_log_scale else working

    def log_slope(self, working: Array) -> Array | float:
        """The log of the derivative of `to_working`, at these working values."""
        return -working if self.on_log_scale else 0.0

    def overdispersion(self, mean: Array, side: float, *shape: Array) -> Array | float:
        """For counts with this mean: their variance, over that of a Poisson or binomial count."""
        return 1.0

    def describe(self, location: Array, spread: Array, *shape: Array) -> dict[str, Array]:
        """The parameters that users read, in their units. `mean` must be among them."""
        raise NotImplementedError

    def sample(
        self, rng: np.random.Generator, location: Array, spread: Array, side: Array, *shape: Array
    ) -> Array:
        """One working value from each of the components given."""
        raise NotImplementedError

    def density_address(self, regression: bool = False) -> int:
        """`log_density` over many rows; see `_loop`. In a `regression`, each row has its own location."""
        return self._address(self.log_density, regression, _unchanged)

    @property
    def has_cdf(self) -> bool:
        return self.log_odds is not Kernel.log_odds or self.normal_score is not Kernel.normal_score

    def odds_address(self, regression: bool = False) -> int:
        """The log odds over many rows."""
        return self._cdf_address(regression, _unchanged, normal_log_odds)

    def tail_address(self, regression: bool = False) -> int:
        """`tail_of_odds` over many rows."""
        return self._cdf_address(regression, tail_of_odds, normal_tail)

    def _cdf_address(self, regression: bool, from_odds: Any, from_score: Any) -> int:
        if not self.has_cdf:
            raise ValueError(f"The {self.name} kernel needs a log_odds function for intervals and the cdf.")
        if self.log_odds is Kernel.log_odds:
            return self._address(self.normal_score, regression, from_score)
        return self._address(self.log_odds, regression, from_odds)

    def shape_address(self) -> int:
        """Where the compiled loops find the constant `shape`."""
        return address_of(_kept(float(self.shape)))

    def _address(self, each_row: Callable[..., float], regression: bool, finish: Any) -> int:
        return _over_rows(each_row, finish, self.prepare, bool(self.parameters), regression).address


def finite_exp(logs: Array) -> Array:
    """For `describe`: an empty component may wander where its mean would overflow."""
    return np.exp(np.minimum(logs, 700))


@functools.cache
def _kept(value: float) -> Array:
    return np.array([value])


_prepare: Any = None
_each_row: Any = None
_finish: Any = None
_shape_at: Any = None


def _loop(x: int, side: int, rows: int, location: float, spread: float, shape: int, out: int) -> None:
    component = _prepare(location, spread, _shape_at(shape))
    values, sides, results = floats(x), floats(side), floats(out)
    for i in range(rows):
        results[i] = _finish(_each_row(values[i], sides[i], component))


def _regression_loop(
    x: int, side: int, rows: int, location: int, spread: float, shape: int, out: int
) -> None:
    values, sides, locations, results = floats(x), floats(side), floats(location), floats(out)
    common = _shape_at(shape)
    for i in range(rows):
        results[i] = _finish(_each_row(values[i], sides[i], _prepare(locations[i], spread, common)))


@exact
def _unchanged(value: float) -> float:
    return value


@exact
def _constant_at(address: int) -> float:
    return floats(address)[0]


@functools.cache
def _over_rows(
    each_row: Callable[..., float],
    finish: Any,
    prepare: Callable[..., Any],
    has_parameters: bool,
    regression: bool,
) -> Any:
    """A loop compiled around a kernel's functions. Numba would not cache it if it closed over them."""
    scope = globals() | {"_each_row": exact(each_row), "_finish": finish, "_prepare": exact(prepare)}
    scope["_shape_at"] = floats if has_parameters else _constant_at
    loop = types.FunctionType((_regression_loop if regression else _loop).__code__, scope)
    loop.__module__ = each_row.__module__
    if not prepare.__module__.startswith("unmix.") or has_parameters:
        loop.__module__ = prepare.__module__
    loop.__qualname__ = "_".join(
        [each_row.__qualname__, finish.__name__, prepare.__qualname__, loop.__name__]
    )
    whole, real = numba.int64, numba.float64
    return callback(loop, numba.void(whole, whole, whole, whole if regression else real, real, whole, whole))
