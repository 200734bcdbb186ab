"""Weights that follow predictors, by a multinomial logit (Dayton & Macready 1988).

Each component's log weight gains a slope on every column of the design. Sampling those with the other
parameters lets rows with different predictors tell overlapping populations apart. But it is slow, and where
components only patch a population's shape, the slopes mostly serve those. So it is done only where it helps.
"""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import helmert

from unmix.data.design import Design
from unmix.data.grouped import GroupedRows
from unmix.data.standard_rows import grouped_by
from unmix.numerics.arrays import Array
from unmix.priors.components import OWN, ColumnPrior, ComponentPrior, component_prior
from unmix.samplers.diagnostics import Diagnostics
from unmix.samplers.driver import Block, Run
from unmix.samplers.reversible_jump.chain import Summarise, sample_mixture
from unmix.samplers.reversible_jump.likelihood import Likelihood
from unmix.samplers.reversible_jump.modes import component_likelihoods
from unmix.samplers.reversible_jump.search import Search
from unmix.samplers.reversible_jump.state import Model, workspace

_LINEAR_SCATTERS = (0.6, 1.8)  # of a log weight's change over one sd of a predictor
_BEND_SCATTERS = (0.2, 0.7)  # for the gentlest bend; the mth has 1 / sqrt(m) of these
_SAMPLE_SCATTERS = (0.8, 5.0)  # of a log weight between samples; the greater allows for absences
_MOST_SLOPES = 75  # of all the components
_MOST_PATCHES = 1  # components beyond the populations, if the predictors reveal a population
_MOST_OVERLAPPING = 4  # components; more of a named kernel are mostly patches
_LEAST_CONFUSION = 0.05  # the share of a population's rows that another could claim
_SPLIT = 0.5  # of the lesser scatter
_FEW_ROWS = 600  # whose predictors are kept as they are
_LEVELS = (32, 12)  # that a numeric predictor is cut into, if it is the only one and if it is not
_CELLS = 1 << 20  # values held at once


def slope_priors(design: Design) -> list[ColumnPrior]:
    """A prior for each column of the design's matrix. The rows choose between its two scatters."""
    scatters = [np.divide(_LINEAR_SCATTERS, math.sqrt(len(t.labels))) for t in design.terms for _ in t.labels]
    scatters += [
        np.divide(_BEND_SCATTERS, math.sqrt(m)) for t in design.terms for m in range(1, len(t.knots) - 1)
    ]
    return [ColumnPrior(0.0, 0.0, tuple(own), (0.5, 0.5), split=_SPLIT * own[0]) for own in scatters]


def mean_log_weights(logits: Array, matrix: Array, counts: Array) -> Array:
    """Draws x components: the log of each one's weight, averaged over the rows of a design matrix.

    `logits` is draws x components x (1 + columns), and NaN where there is no component.
    """
    rows, out = np.column_stack([np.ones(len(matrix)), matrix]).T, np.empty(logits.shape[:2])
    is_absent, step = np.isnan(logits[..., 0]), max(1, _CELLS // (logits.shape[1] * len(matrix)))
    for first in range(0, len(logits), step):
        chosen = slice(first, first + step)
        logs = np.nan_to_num(logits[chosen]) @ rows
        logs[is_absent[chosen]] = -np.inf
        odds = np.exp(logs - logs.max(axis=1, keepdims=True), dtype=np.float32)
        out[chosen] = odds / odds.sum(axis=1, keepdims=True) @ (counts / counts.sum()).astype(np.float32)
    return np.where(is_absent, np.nan, np.log(np.maximum(out, 1e-30)))


def alike_rows(design: Design, coded: Array, counts: Array) -> tuple[NDArray[np.intp], Array]:
    """Groups rows whose predictors are alike: each row's group, and each group's mean row of the matrix."""
    keys, numeric = coded.copy(), [a for a, term in enumerate(design.terms) if not term.levels]
    for a in numeric if len(coded) > _FEW_ROWS else ():
        levels = _LEVELS[len(numeric) > 1]
        if len(np.unique(coded[:, a])) > levels:
            shares = (1 - np.cos(np.linspace(0, np.pi, levels + 1)[1:-1])) / 2  # finer where rows are sparse
            keys[:, a] = np.searchsorted(np.quantile(coded[:, a], shares), coded[:, a])
    group = np.zeros(len(coded), np.intp)
    for column in keys.T:
        distinct, place = np.unique(column, return_inverse=True)
        group = np.unique(group * len(distinct) + place, return_inverse=True)[1]
    totals = np.bincount(group, counts).astype(float)
    means = [np.bincount(group, counts * column) / totals for column in design.matrix(coded).T]
    return group, np.column_stack(means)


@dataclass
class WeightPredictors:
    """Predictors for a model of one column, whose `rows` these are one by one.

    Each row has the predictors in the row of `matrix` that `alike` names, and their slopes have the `priors`.
    The model sees each weight as its average over the rows. After a run that used them, `logits` is draws x
    components x (1 + columns): each log weight at the average predictors, and its slopes.
    """

    rows: GroupedRows
    alike: NDArray[np.intp]
    matrix: Array
    priors: list[ColumnPrior]
    logits: Array | None = None

    @classmethod
    def of_samples(cls, rows: GroupedRows, codes: NDArray[np.intp]) -> Self | None:
        """`codes` is -1 for a row of no sample, which then counts as one more. None for a lone sample."""
        sizes = np.bincount(codes + 1, rows.counts)
        if np.count_nonzero(sizes) < 2:
            return None
        contrasts = helmert(np.count_nonzero(sizes)).T
        matrix = contrasts - np.average(contrasts, axis=0, weights=sizes[sizes > 0])
        prior = ColumnPrior(0.0, 0.0, _SAMPLE_SCATTERS, (0.5, 0.5), split=_SPLIT * _SAMPLE_SCATTERS[0])
        return cls(rows, (np.cumsum(sizes > 0) - 1)[codes + 1], matrix, [prior] * matrix.shape[1])

    def sample(
        self, groups: GroupedRows, pooled: Search, summarise: Summarise, watch: Sequence[str], run: Run
    ) -> tuple[Block, Diagnostics] | None:
        """The joint posterior, or None if the predictors would not help.

        `pooled` has searched the `groups` without the predictors, and its modes are the starts.
        """
        populations = _populations(pooled.best.theta, pooled.model, summarise)[0]
        most = min(
            _MOST_SLOPES / len(self.priors), populations + _MOST_PATCHES, _MOST_OVERLAPPING + _MOST_PATCHES
        )
        if pooled.best.k > most:
            return None
        search = self._widened(groups, pooled)
        [theta] = self._averaged(search.model, search.best.theta[np.newaxis])
        found, confusion = _populations(theta, pooled.model, summarise)
        is_revealing = found > populations and search.best.k <= found + _MOST_PATCHES
        is_sharpening = found == search.best.k <= _MOST_OVERLAPPING and confusion > _LEAST_CONFUSION
        if search.best.evidence <= pooled.best.evidence or not (is_revealing or is_sharpening):
            return None
        return self._sample(search, summarise, watch, run)

    def _widened(self, groups: GroupedRows, pooled: Search) -> Search:
        (likelihood, prior), cells = pooled.model, grouped_by(groups, self.rows, self.alike)
        model = Model(_crossed(likelihood, *cells, self.matrix), _with_slopes(prior, self.priors))
        return pooled.widened(
            model, lambda mode: replace(mode, theta=self._averaged(model, mode.theta[np.newaxis])[0])
        )

    def _sample(
        self, search: Search, summarise: Summarise, watch: Sequence[str], run: Run
    ) -> tuple[Block, Diagnostics]:
        def summarise_averaged(block: Block) -> Block:
            theta = self._averaged(search.model, block["theta"])
            return summarise(block | {"theta": theta}) | {"averaged": theta}

        draws, diagnostics = sample_mixture(search, summarise_averaged, watch, run)
        logits = draws["theta"][:, :, 1:][..., self._logit_columns]
        self.logits, draws["theta"] = logits.reshape(-1, *logits.shape[2:]), draws.pop("averaged")
        return draws, diagnostics

    def _averaged(self, model: Model, theta: Array) -> Array:
        """Draws of the `model` that has the slopes, as those of the one without."""
        first = 0 if model.prior.background[0] else 1
        plain, logits = theta[..., : -len(self.priors)].copy(), theta[:, first:, self._logit_columns]
        logits[:, : 1 - first, 1:] = 0.0  # the background has no slopes
        plain[:, first:, 0] = mean_log_weights(logits, self.matrix, self._totals)
        return plain

    @property
    def _logit_columns(self) -> list[int]:
        return [0, *range(-len(self.priors), 0)]

    @functools.cached_property
    def _totals(self) -> Array:
        return np.bincount(self.alike, self.rows.counts, len(self.matrix)).astype(float)


def _populations(theta: Array, model: Model, summarise: Summarise) -> tuple[int, float]:
    """Their number in one mixture, and the greatest share of a component's rows that others could claim."""
    rows, counts = model.likelihood.rows, model.likelihood.counts / model.likelihood.power
    joint = np.exp(theta[1:, :1]) * component_likelihoods(model, workspace(model), theta[1:])[:, :rows]
    membership = joint / (joint.sum(axis=0) + 1e-300)
    size = membership @ counts[:rows]
    confusion = (membership * (1 - membership)) @ counts[:rows] / (size + 1)
    block = {"theta": theta, "size": np.append(0, size), "components": np.array(len(size))}
    [populations] = summarise({name: array[np.newaxis] for name, array in block.items()})["k"]
    return int(populations), float(confusion.max())


def _with_slopes(prior: ComponentPrior, slopes: list[ColumnPrior]) -> ComponentPrior:
    added = component_prior(prior.log_p_k, 1.0, slopes, {(OWN,) * len(slopes): 1.0}).columns[1:]
    columns = np.zeros(len(prior.columns) + len(added), added.dtype)
    columns[: -len(added)], columns[-len(added) :] = prior.columns, added
    return prior._replace(
        columns=columns, kinds=np.pad(prior.kinds, [(0, 0), (0, len(added))], constant_values=OWN)
    )


def _crossed(
    pooled: Likelihood, alike: NDArray[np.intp], row: NDArray[np.intp], counts: Array, matrix: Array
) -> Likelihood:
    """A row for each pair of a pooled row and a row of the `matrix`. The kernel's points are shared."""
    pairs, which = np.unique([pooled.normaliser[row], alike], axis=1, return_inverse=True)
    source, which = np.append(row, pairs[0]), which.ravel()
    return pooled._replace(
        counts=pooled.power * np.append(counts, -np.bincount(which, counts)).astype(float),
        normaliser=len(row) + which.astype(np.int64),
        background=pooled.background[source],
        ends=np.ascontiguousarray(pooled.ends[..., source]),
        predictors=np.empty((0, len(source))),
        weight_predictors=np.ascontiguousarray(matrix[np.append(alike, pairs[1])].T),
    )
