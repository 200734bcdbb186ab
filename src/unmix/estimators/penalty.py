"""The log prior that is added to the log-likelihood. It is the sampler's own."""

from dataclasses import replace

import numpy as np

from unmix.estimators.parameter_space import Coordinates, ParameterSpace
from unmix.numerics.arrays import Array
from unmix.numerics.compiling import compiled
from unmix.numerics.memory import address_of
from unmix.numerics.records import reader_of
from unmix.priors.on_k import KPrior
from unmix.priors.one_column import PriorRecord, UniformMeans, log_prior
from unmix.priors.state import StateRecord, place

_DIFFERENCE = 1e-3
_FLAT = UniformMeans(-1e100, 1e100)

_prior_at = reader_of(PriorRecord)
_state_at = reader_of(StateRecord)


class Penalty:
    def __init__(self, space: ParameterSpace, coordinates: Coordinates) -> None:
        self._space, self._coordinates = space, coordinates
        if (prior := space.prior) is not None:
            k = coordinates.numbers.shape[1]
            # The optimiser keeps within bounds itself, and differences must be able to step past them.
            locations = _FLAT if isinstance(prior.locations, UniformMeans) else prior.locations
            self._packed, self._state = np.zeros((), PriorRecord.dtype), np.zeros((), StateRecord.dtype)
            replace(prior, k=KPrior("fixed", (k,)), locations=locations, weight_concentration=1.0).pack(
                self._packed
            )
            self._shared = int(coordinates.numbers[2].argmax())

    def at(self, table: Array) -> float:
        total = 0.0
        if (extra := self._space.weight_concentration - 1) > 0:
            total += extra * np.log(self._coordinates.components(table).weight).sum()
        return float(total if self._space.prior is None else total + self._log_priors(table[np.newaxis])[0])

    def add_derivatives(
        self, table: Array, units: Array, tie: Array, gradient: Array, hessian: Array
    ) -> None:
        """Add the derivatives of the laws for locations and spreads. Mutates the last two arguments."""
        k = table.shape[1]
        if self._space.prior is None or tie.shape[1] == k:
            return
        entries = tie[:, k:].argmax(axis=0)  # one entry for each free number
        differences = _DIFFERENCE * units.ravel()[entries]
        steps = np.vstack([np.zeros(table.size), (tie[:, k:] * differences).T]).reshape(-1, 3, k)
        pairs = (steps[:, np.newaxis] + steps).reshape(-1, 3, k)
        ahead, behind = (self._log_priors(table + sign * pairs).reshape(len(steps), -1) for sign in (1, -1))
        gradient[entries] += (ahead[0, 1:] - behind[0, 1:]) / (2 * differences)
        even = (ahead + behind) / 2
        bends = even[1:, 1:] - even[:1, 1:] - even[1:, :1] + even[0, 0]
        hessian[np.ix_(entries, entries)] += bends / np.outer(differences, differences)

    def _log_priors(self, tables: Array) -> Array:
        tables, out = np.ascontiguousarray(tables), np.empty(len(tables))
        _fill_log_priors(address_of(self._packed), address_of(self._state), self._shared, tables, out)
        return out


@compiled
def _fill_log_priors(prior_address: int, state_address: int, shared: int, tables: Array, out: Array) -> None:
    prior, state = _prior_at(prior_address), _state_at(state_address)
    state.k = tables.shape[2]
    for at in range(len(out)):
        for j in range(state.k):
            place(state, j, 1.0, tables[at, 1, j], tables[at, 2, j])
        state.shared_log_spread = tables[at, 2, shared]
        out[at] = log_prior(prior, state)
