"""The modes that the chains' searches found, prepared for jumps between them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from unmix.numerics.arrays import Array
from unmix.numerics.memory import address_of
from unmix.samplers.marginal.records import ModeRecord

_WEAK = 3.0  # a coordinate is weak if the data tell less of it than this many times sqrt(n) known rows
_TEMPERING = 0.7  # the power of its evidence by which a mode is chosen
_LEAST_LOG_ODDS = -3.0


class LaplaceMode(NamedTuple):
    """A mode whose components are in order of weight, with its metric and damping."""

    evidence: float
    state: Any
    metric: Array
    damping: Array


class ModeTable:
    """Owns the `ModeRecord`s of some modes."""

    def __init__(self, modes: Sequence[LaplaceMode], rows: float) -> None:
        # A chain that is stuck in a poor mode can leave only if that mode has a chance too.
        evidence = np.array([mode.evidence for mode in modes])
        odds = np.exp(np.maximum(_TEMPERING * (evidence - evidence.max()), _LEAST_LOG_ODDS))
        self.records = np.zeros(len(modes), ModeRecord.dtype)
        self._buffers: list[np.ndarray] = []
        for record, mode, chance in zip(self.records, modes, odds / odds.sum(), strict=True):
            weak = _weak_coordinates(mode, rows)
            units = np.sqrt(np.diag(mode.metric))
            values, vectors = np.linalg.eigh(mode.metric / np.outer(units, units))
            covariance = (vectors / np.maximum(np.abs(values), 1e-12)) @ vectors.T
            whitener = np.linalg.inv(np.linalg.cholesky(covariance[np.ix_(weak, weak)]))
            directions = np.zeros_like(covariance)
            directions[:, : len(weak)] = covariance[:, weak] @ whitener.T / units[:, np.newaxis]
            buffers = [np.ascontiguousarray(array) for array in (whitener * units[weak], directions)]
            self._buffers += buffers
            record["whitener"], record["directions"] = map(address_of, buffers)
            record["weak"][: len(weak)] = weak
            record["state"], record["chance"], record["weak_count"] = mode.state, chance, len(weak)
            record["log_constant"] = np.log(chance) + np.log(np.diag(buffers[0])).sum()


def _weak_coordinates(mode: LaplaceMode, rows: float) -> np.ndarray:
    """Those that Cholesky's method leaves over when it takes the best-known coordinate first."""
    units = np.sqrt(mode.damping)
    rest, is_weak = mode.metric / np.outer(units, units), np.ones(len(units), bool)
    for _ in units:
        best = np.argmax(np.where(is_weak, np.diag(rest), -np.inf))
        if rest[best, best] < _WEAK * np.sqrt(rows):
            break
        rest = rest - np.outer(rest[best], rest[best] / rest[best, best])
        is_weak[best] = False
    return np.flatnonzero(is_weak)
