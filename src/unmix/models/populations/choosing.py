"""The working scale and the power on the likelihood, both chosen from the modes before any sampling.

No family follows a real population exactly, and enough rows would pay for ever more components to patch the
difference. Coarsening (Miller & Dunson 2019) forgives a small misfit by a power below 1 on the likelihood.
Here the power is the highest at which no patch pays. It stays at 1 where the family fits, and never falls so
far that a population would be lost. Where learned shapes overlap, the rows cannot show how each goes on under
the other, so the power also falls until the weights' intervals allow for a part of that overlap.
"""

import functools
import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from unmix.data.dilutions import are_dilutions
from unmix.models.populations.fusing import LEAST_ROWS, STRAY
from unmix.models.populations.model import PopulationModel
from unmix.samplers.reversible_jump.modes import Mode, component_likelihoods
from unmix.samplers.reversible_jump.search import MOST_SURPLUS, Search
from unmix.samplers.reversible_jump.state import Model, workspace

_LEAST_WEIGHED = 700.0  # rows that the power leaves
_COUNTING_ROWS = 10_000
_RARE, _RARE_ROWS = 0.01, 100_000  # a share, and the rows with which so small a population is looked for
_POWER_STEP = 0.8
_PATCH_GAIN = 5.0  # in log-likelihood, which one more component can gain by chance
_PATCH_MARGIN = 6.0  # in log evidence, by which a patch that gains more must lose
_POPULATION_MARGIN = 15.0  # by which a mixture that lacks a population must still lose
_OVERLAP_ROWS = 6.0  # over the square of the overlap; the most rows that learned shapes may count as
_LOWEST = 0.002  # the quantile that stands for the lowest rows
_OFFSETS = 1.5 * 0.2 ** np.arange(8)  # of the log's origin below the rows, in units of their lower 70%
_MOSTLY = 0.6  # of the rows
_PURE_LOG = 0.01  # of a detection limit, above which the scale is a log
_LEAST_OFFSET = 3.0  # errors of the lowest rows
_SLIGHT_GROWTH = 0.05  # in the errors, from the first quartile to the third
_MOST_GROWTH = 80.0  # rows times the errors' slope; a sharp shape gains about a quarter of this
_LOG_SCALE_COST = 4.0  # in log prior, for the log scale and the choice of its origin
_PLAINLY_LOG = (0.15, 30.0)  # gains for each row and in all, past which the values' own scale is not searched
_WINDOW = math.log(100)  # in log evidence
_OWN_SHAPE_MARGIN = 1.5  # in log evidence, for each component past the second
_MODES_CARRIED = 4  # over to a lower power

Build = Callable[[PopulationModel, float], Model]
"""The sampler's model for rows on some scale, with some power on the likelihood."""


class _Searched(NamedTuple):
    """`simplest` is the best mode that has every population and no patch, and `power` the one to use."""

    scale: PopulationModel
    search: Search
    simplest: Mode
    power: float

    def evidence_at(self, power: float) -> float:
        cost = _LOG_SCALE_COST if self.scale.kernel.unit else 0.0
        return self.simplest.evidence_at(power) + power * self.scale.log_jacobian - cost


def choose(
    standard: PopulationModel, build: Build, power: float | None, deadline: float = math.inf
) -> tuple[PopulationModel, Search]:
    """The best of the plausible scales, and the search for its modes. A `power` of None is chosen too.

    The search has a seed of its own, so that every run on these rows samples from the same model.
    """
    begin = functools.partial(_search, rng=np.random.default_rng(0), deadline=deadline)
    searches = [_searched(scale, build, power, begin) for scale in _scales(standard)]
    common = min(searched.power for searched in searches)
    scale, first, simplest, power = max(searches, key=lambda searched: searched.evidence_at(common))
    search = first
    if power != simplest.power:
        search, _ = begin(scale, build(scale, power))
        ranked = sorted(first.modes, key=lambda mode: -mode.evidence_at(power))
        for mode in dict.fromkeys([simplest, *ranked[:_MODES_CARRIED]]):
            search.add(mode.theta, mode.structure)
        search.settle()
    search.keep_structures(_structures_needed(search))
    return scale, search


def _structures_needed(search: Search) -> int:
    """Occam's window (Madigan & Raftery 1994) over normal components, a shared shape and their own shapes.

    Own shapes are left out unless they are clearly the best, and a shared one if it is improbable.
    """
    normal, shared, own = (
        max((mode.evidence for mode in search.modes if mode.structure == structure), default=-math.inf)
        for structure in range(3)
    )
    if own > max(normal, shared) + _OWN_SHAPE_MARGIN * max(search.best.k - 2, 0):
        return 3
    return 2 if shared > normal - _WINDOW else 1


def _scales(standard: PopulationModel) -> Iterator[PopulationModel]:
    """The log scale on which runs of the rows look most normal, if it helps; and the values' own scale.

    The origin of the log is set from the lowest values, so that shifting the values changes nothing. But
    values below a positive limit are taken to be positive too. Dilutions call for a plain log, and so do
    positive values that are mostly censored, since they cannot show their own scale.
    """
    if level := _with_level_errors(standard):
        yield level
        return
    low, high = standard.quantiles([_LOWEST, 0.7])
    least, zero = _least_offset(standard), -standard.centre / standard.unit
    is_positive = zero < low and (np.isinf(standard.guide.lower).any() or zero < standard.response.window[0])
    is_unseen = zero < low and standard.censored_share > _MOSTLY
    if is_unseen or are_dilutions(standard.seen.lower - zero, standard.seen.upper - zero):
        yield standard.on_log_scale(zero, (low - zero) * _PURE_LOG)
        return
    logs = [standard.on_log_scale(low - gap, gap / 2) for gap in (high - low) * _OFFSETS if gap > least]
    best, gain = max(logs, key=lambda scale: scale.normality, default=None), 0.0
    if is_positive:
        yield standard.on_log_scale(zero, (low - zero) * _PURE_LOG)
    if best:
        gain, (origin, unit) = best.normality - standard.normality, (best.kernel.origin, best.kernel.unit)
        has_room = origin - unit > zero and origin > standard.response.window[0]
        if gain * standard.n > _LOG_SCALE_COST / 2 and (has_room or not is_positive):
            yield best
    if gain < _PLAINLY_LOG[0] or gain * standard.n < _PLAINLY_LOG[1]:
        yield standard


def _with_level_errors(standard: PopulationModel) -> PopulationModel | None:
    """The scale on which errors do not grow with the values, if the fit needs that one.

    The likelihood takes a row's error to say nothing of its value. Where it does say something, a component
    gains by lying past a truncation limit, and with many rows by a sharp shape.
    """
    low, first, third, high = standard.quantiles([_LOWEST, 0.25, 0.75, 1 - _LOWEST])
    if standard.error == 0 or first == third:
        return None
    rows = standard.guide.take((standard.guide.middle >= low) & (standard.guide.middle <= high))
    slope, lowest_error = np.polyfit(rows.middle - low, rows.side, 1, w=np.sqrt(rows.counts))
    to_limit = np.abs(rows.middle[:, np.newaxis] - standard.response.window).min(axis=1)
    is_cut = rows.counts[to_limit < _LEAST_OFFSET * rows.side].sum() > _LOWEST * standard.n
    if slope * (third - first) < _SLIGHT_GROWTH * standard.error or _slope_in_runs(standard) < slope / 2:
        return standard if is_cut else None
    blurred = min(1.0, standard.error / np.average(standard.segments.sd, weights=standard.segments.share))
    if not is_cut and standard.n * slope * blurred < _MOST_GROWTH:
        return None
    gap = max(lowest_error / slope, _LEAST_OFFSET * lowest_error, _PURE_LOG * (first - low))
    return standard.on_log_scale(low - gap, _PURE_LOG * gap)


def _slope_in_runs(standard: PopulationModel) -> float:
    """Of the errors on the values. It is 0 if errors only differ from one population to the next."""
    rows, (share, mean, _, _) = standard.seen, standard.segments
    below = (np.cumsum(rows.counts) - rows.counts / 2) / rows.counts.sum()
    gaps = rows.middle - mean[np.searchsorted(np.cumsum(share)[:-1], below)]
    return float(rows.counts @ (gaps * rows.side) / (rows.counts @ gaps**2 + 1e-300))


def _least_offset(standard: PopulationModel) -> float:
    """How far a log's origin must lie below the lowest rows, so as not to stretch what they cannot show."""
    rows, (low, near, tenth, high) = standard.guide, standard.quantiles([_LOWEST, 0.01, 0.1, 0.7])
    spacing = max(near, rows.middle[rows.middle > low].min(initial=high)) - low  # they may be one pile
    error = np.median(rows.side[rows.middle <= tenth])
    rounding = min(8 * standard.response.floor, np.ptp(rows.middle[:3]) / 2)
    censored = rows.counts[np.isinf(rows.lower)].sum() / standard.n
    room_for_censored = standard.quantiles([min(1.5 * censored, (1 + censored) / 2)])[0] - low
    return float(max(spacing / 2, _LEAST_OFFSET * error, rounding, room_for_censored))


class _Counts(NamedTuple):
    """A mode's populations, the `rare` ones among those, and its components of strays."""

    populations: int
    rare: int
    strays: int


def _search(
    scale: PopulationModel, model: Model, rng: np.random.Generator, deadline: float
) -> tuple[Search, Callable[[Mode], _Counts]]:
    @functools.cache
    def counts(mode: Mode) -> _Counts:
        labels, hills = scale.populations(mode.theta[np.newaxis, 1:], scale.n * mode.shares[np.newaxis])
        shares = hills.weight[hills.weight > 0] / hills.weight.sum()
        return _Counts(len(shares), int(np.sum(shares < _RARE)), int(np.sum(labels == STRAY)))

    return Search(model, scale.seeds(), rng, lambda mode: mode.k - counts(mode).populations, deadline), counts


def _simplest(search: Search, counts: Callable[[Mode], _Counts]) -> Mode:
    """The mode with the fewest components that has all the populations.

    With very many rows the best mode is patched so often that its pieces can pass for populations. So unless
    plain normals fit best, populations are counted as fewer rows would show them.
    """
    modes = [
        mode for mode in search.modes if mode.k - counts(mode).populations <= MOST_SURPLUS
    ] or search.modes

    def best_for(rows: float, rare: int = 0) -> Mode:
        power = search.best.power * min(1.0, rows / search.model.likelihood.weighed_rows)
        return max(modes, key=lambda mode: (counts(mode).rare >= rare, mode.evidence_at(power)))

    best = best_for(math.inf)
    if best.structure or best.k > counts(best).populations:
        best = best_for(_COUNTING_ROWS, counts(best_for(_RARE_ROWS)).rare)
    unbeaten = [
        mode
        for mode in modes
        if counts(mode).populations == counts(best).populations
        and all(other.evidence < mode.evidence + _POPULATION_MARGIN for other in modes if other.k <= mode.k)
    ]
    # One component of strays is not a patch.
    return min([best, *unbeaten], key=lambda mode: (mode.k - min(counts(mode).strays, 1), -mode.evidence))


def _overlap(scale: PopulationModel, model: Model, mode: Mode) -> float:
    """Half the chance that two allocations of a row, each by its membership, would differ."""
    weighted = mode.shares[:, np.newaxis] * component_likelihoods(model, workspace(model), mode.theta[1:])
    membership = (weighted / (weighted.sum(axis=0) + 1e-300))[:, : model.likelihood.rows]
    return float(
        np.average(membership * (1 - membership), axis=1, weights=scale.response.rows.counts).sum() / 2
    )


def _searched(
    scale: PopulationModel,
    build: Build,
    power: float | None,
    begin: Callable[..., tuple[Search, Callable[[Mode], _Counts]]],
) -> _Searched:
    search, counts = begin(scale, build(scale, scale.highest_power if power is None else power))
    search.explore(scale.starts(LEAST_ROWS))
    if power is not None or not scale.are_fused:
        return _Searched(scale, search, search.best, search.best.power)

    modes, simplest = search.modes, _simplest(search, counts)
    lacking = [m for m in modes if m.k < simplest.k and counts(m).populations < counts(simplest).populations]

    def lead(rivals: list[Mode], power: float) -> float:
        return simplest.evidence_at(power) - max((m.evidence_at(power) for m in rivals), default=-math.inf)

    def patches(power: float) -> list[Mode]:
        least = simplest.log_likelihood + _PATCH_GAIN * simplest.power / power
        return [mode for mode in modes if mode.k > simplest.k and mode.log_likelihood > least]

    power, overlap = (
        simplest.power,
        _overlap(scale, search.model, simplest)
        if simplest.structure or simplest.k > counts(simplest).populations
        else 0.0,
    )
    while (
        (lead(patches(power), power) < _PATCH_MARGIN or power * scale.n * overlap**2 > _OVERLAP_ROWS)
        and lead(lacking, _POWER_STEP * power) > _POPULATION_MARGIN
        and _POWER_STEP * power * scale.n >= _LEAST_WEIGHED
    ):
        power *= _POWER_STEP
    return _Searched(scale, search, simplest, power)
