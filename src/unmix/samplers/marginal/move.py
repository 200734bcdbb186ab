"""What a move supplies.

Its function `(chain, rng) -> float` edits `chain.trial`, which arrives as a copy of `chain.now`, and returns
the log of (reverse proposal density / forward density x Jacobian), or -inf to withdraw. `step` adds the
prior and the likelihood, and decides. If part of the ratio needs the trial's densities, the function sets
`chain.hope` to a bound on that part. Once the trial is scored it is called again, surveys it in `chain.there`
and returns that part.

Moves are called through their addresses, so each is compiled only when a fit first needs it.
"""

import functools
import threading
import types
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numba
import numpy as np

from unmix.data.panels import OutOfRoom
from unmix.numerics.compiling import callback, inner
from unmix.numerics.memory import call
from unmix.samplers.marginal.records import chain_at


@dataclass(frozen=True)
class Setting:
    """What decides how often a move is worth trying."""

    rows: float  # their number, times the power
    allows_gibbs: bool
    wild: int  # values far from the bulk
    has_one_location: bool  # components differ in spread alone
    has_one_k: bool
    k: int = 4  # at the mode that the warm-up reached
    has_atlas: bool = False  # for leaps
    has_table: bool = False  # for patches
    has_rivals: bool = False

    @property
    def has_few_rows(self) -> bool:
        """Cheap moves then mix best. With many rows, only those that respect the posterior's ridges do."""
        return self.rows < 400

    @property
    def crowd(self) -> float:
        """A factor on moves of one component, which keeps them abreast of the dearer Langevin steps."""
        return 1 if self.has_few_rows or self.has_table else max(1, self.k / 3)


@dataclass(frozen=True)
class Move:
    name: str
    function: Any
    work: float  # nominal nanoseconds, apart from what the function and the likelihood count themselves
    repeats: Callable[[Setting], float]  # in a sweep, on average
    is_always_kept: bool = False

    @property
    def address(self) -> int:
        with _COMPILING:
            return _entry_of(self.function).address


_COMPILING = threading.Lock()  # chains may ask for a move at the same moment
_function: Any = None


def _entry(address: int, rng: Any) -> None:
    chain = chain_at(address)
    try:
        chain.log_ratio = _function(chain, rng)
    except Exception:  # it cannot cross an address, so `call_move` raises it again
        chain.is_out_of_room = True


@inner
def call_move(chain: Any, move: Any, rng: Any) -> float:
    chain.is_out_of_room = False
    call(move.address, (chain.address, rng))
    if chain.is_out_of_room:
        raise OutOfRoom
    return chain.log_ratio


@functools.cache
def _entry_of(function: Any) -> Any:
    """`_entry` compiled around a move's function. Numba would not cache it if it closed over that."""
    entry = types.FunctionType(_entry.__code__, globals() | {"_function": function})
    entry.__module__, entry.__qualname__ = function.__module__, function.__qualname__
    return callback(entry, numba.void(numba.int64, numba.typeof(np.random.default_rng(0))))
