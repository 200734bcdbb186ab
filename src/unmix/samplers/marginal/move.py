"""What a move supplies.

A move from x to x' is accepted with probability min(1, A), where (Green 1995)

    A = [prior(x') / prior(x)] [likelihood(x') / likelihood(x)]^power [q(x | x') / q(x' | x)] |Jacobian|.

A move's function `(chain, rng) -> float` edits `chain.trial`, which arrives as a copy of `chain.now`, and
returns the log of the last two factors, or -inf to withdraw. `metropolis.step` adds the first two, and
decides. The prior is that of a set of components, so it includes the k! ways of labelling them, and its
density is in weights, locations and log spreads.

If part of the ratio needs the trial's densities, the function sets `chain.deferred_bound` to a bound on that
part. Once the trial is scored it is called again, fills in the geometry `chain.there` and returns that part.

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
from numpy.random import Generator

from unmix.numerics.compiling import callback, inner
from unmix.numerics.memory import call
from unmix.samplers.marginal.records import ChainRecord, MoveRecord, chain_at

FEW_ROWS = 400
"""Below this, cheap moves mix best. With more rows, only those that respect the posterior's ridges do."""


@dataclass(frozen=True)
class MoveContext:
    """What decides how often a move is worth trying."""

    rows: float  # their number, times the power
    allows_gibbs: bool
    has_wild_values: bool  # far from the bulk
    has_one_location: bool  # components differ in spread alone
    has_one_k: bool
    k: int = 4  # at the mode that the warm-up reached
    has_mode_table: bool = False
    pace: float = 1.0  # a factor on every move

    @property
    def has_few_rows(self) -> bool:
        return self.rows < FEW_ROWS

    @property
    def per_component(self) -> float:
        """A factor on moves of one component, which keeps them abreast of the dearer Langevin steps."""
        return 1 if self.has_few_rows else max(1, self.k / 3)


@dataclass(frozen=True)
class Move:
    name: str
    function: Any
    work: float  # nominal nanoseconds, apart from what the function and the likelihood count themselves
    repeats: Callable[[MoveContext], float]  # in a sweep, on average
    is_always_kept: bool = False

    @property
    def address(self) -> int:
        with _COMPILING:
            return _entry_of(self.function).address


_COMPILING = threading.Lock()  # chains may ask for a move at the same moment
_function: Any = None


def _entry(address: int, rng: Any) -> None:
    chain = chain_at(address)
    chain.log_ratio = _function(chain, rng)
    chain.has_returned = True


@inner
def call_move(chain: ChainRecord, move: MoveRecord, rng: Generator) -> float:
    chain.has_returned = False
    call(move.address, (chain.address, rng))
    if not chain.has_returned:  # an exception cannot cross an address, so Numba prints it instead
        raise RuntimeError("A move of the sampler failed. Its error is printed above.")
    return chain.log_ratio


@functools.cache
def _entry_of(function: Any) -> Any:
    """`_entry` compiled around a move's function. Numba would not cache it if it closed over that."""
    entry = types.FunctionType(_entry.__code__, globals() | {"_function": function})
    entry.__module__, entry.__qualname__ = function.__module__, function.__qualname__
    return callback(entry, numba.void(numba.int64, numba.typeof(np.random.default_rng(0))))
