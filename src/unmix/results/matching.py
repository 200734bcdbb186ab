"""Recognising the same component in different draws, whatever their number of components.

Labels mean nothing within a draw, and two draws with the same k may hold different components. So k typical
components are chosen as a reference, and each draw's are matched to them one to one, with either side free
to go unmatched. A component's probability is the share of draws that have a match for it. This is the
summary of Roodaki, Bect & Fleury (2014, IEEE Transactions on Signal Processing 62, 4091), except that
components are compared by how far their densities overlap, which serves every kernel and dimension.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from unmix.numerics.arrays import Array, evenly
from unmix.priors.multinormal import whiteners

Places = NDArray[np.intp]

_ALIKE = np.log(3)  # the distance between equal normals 3 sd apart, or between sds in a ratio of 18
_FARTHEST = 600.0  # a distance whose affinity a float still holds
_CANDIDATES = 600  # components among which the reference is sought
_CANDIDATE_DRAWS = (8, 40)  # the fewest and most draws that they come from
_REFINING_DRAWS = 200
_REFINEMENTS = 2
_ENOUGH_DRAWS = 400  # for an interval
_CLOSE_CALL = 2.0  # a component this many times as far from a second match could pass for either
_AMBIGUOUS = 0.2  # of the draws
_CELLS = 1 << 20  # values held at once


class Moments(NamedTuple):
    """Arrays of draws x components x ..., on a scale where components are roughly normal. NaN pads them."""

    weight: Array
    mean: Array
    covariance: Array

    def at(self, where: Any) -> "Moments":
        return Moments(*(array[where] for array in self))


class Matching(NamedTuple):
    """k components, in order of the first column's mean, as they appear in a sample of mixtures.

    `draw`, `place` and `weight` are mixtures x k: where each component is in the posterior draws, and its
    weight, scaled so that a mixture's add up to 1. `probability` is the share of all draws in which the
    component holds rows. One that is `ambiguous` is often missing from the draws that have k components, or
    hard to tell from another.
    """

    draw: Places
    place: Places
    weight: Array
    probability: Array
    ambiguous: NDArray[np.bool_]

    def of(self, drawn: NDArray[Any]) -> NDArray[Any]:
        """Mixtures x k x ..., from any array of draws x components x ...."""
        return drawn[self.draw, self.place]

    def only(self, mixture: int) -> "Matching":
        at = slice(mixture, mixture + 1)
        return self._replace(draw=self.draw[at], place=self.place[at], weight=self.weight[at])

    def spaced(self, most: int) -> "Matching":
        """At most this many of the mixtures, evenly spaced."""
        chosen = evenly(len(self.draw), most)
        return self._replace(draw=self.draw[chosen], place=self.place[chosen], weight=self.weight[chosen])


class _Matches(NamedTuple):
    """How draws relate to the reference. All are draws x reference components, except `home`."""

    place: Places  # of the match, or else of the nearest component
    affinity: Array  # to the match, or 0 if there is none
    is_close_call: NDArray[np.bool_]
    home: Places  # draws x components: its match, or else the matched one that would take its rows


def match(moments: Moments, occupied: NDArray[np.bool_], k: int, known: int = 0) -> Matching:
    """Match all draws to k components that are typical of the draws that have k.

    The first `known` components of every draw are the same ones, and always exist.
    """
    is_there = ~np.isnan(moments.weight)
    order = _in_order(moments, known)
    every = np.arange(len(order))[:, np.newaxis]
    moments = _standardised(moments.at((every, order)))
    occupied = (occupied[every, order] | (np.arange(order.shape[1]) < known)) & is_there
    has_k = np.flatnonzero(is_there.sum(axis=1) == k)
    # An empty component is a draw from the prior. It is kept only where it may be needed to make up k.
    is_idle = ~occupied & occupied.any(axis=1, keepdims=True)
    is_idle[has_k] = False
    moments.weight[is_idle] = np.nan

    reference = _medoids(moments.at((has_k, slice(k))), known)
    sample = moments.at((has_k[evenly(len(has_k), _REFINING_DRAWS)], slice(k)))
    for _ in range(_REFINEMENTS):
        reference = _average(sample, _find(sample, reference, known), reference)
    found = _find(moments, reference, known)

    exists = (found.affinity > 0) & occupied[every, found.place]
    draw, weight = _mixtures(moments.weight, occupied, found, exists, min(len(has_k), _ENOUGH_DRAWS))
    place = found.place[draw, np.arange(k)]
    first_column = moments.covariance[draw, place, 0, 0], moments.mean[draw, place, 0]
    rank = np.lexsort(np.median(first_column, axis=1))
    doubt = (~exists | found.is_close_call)[has_k].mean(axis=0)
    fields = draw, order[draw, place], weight, exists.mean(axis=0), doubt > _AMBIGUOUS
    return Matching(*(array[..., rank] for array in fields))  # type: ignore[arg-type]


def _in_order(moments: Moments, known: int) -> Places:
    """Each draw's components by location, so that nothing below depends on the sampler's labels."""
    keys = moments.covariance[:, known:, 0, 0], moments.mean[:, known:, 0]
    return np.hstack([np.tile(np.arange(known), (len(moments.weight), 1)), known + np.lexsort(keys)])


def _standardised(moments: Moments) -> Moments:
    """Centred on a heavy component, so that narrow ones far from 0 keep their digits."""
    centre = moments.mean[0, np.nanargmax(moments.weight[0])]
    return Moments(np.maximum(moments.weight, 1e-300), moments.mean - centre, moments.covariance)


def _compare(components: Moments, reference: Moments) -> tuple[Array, Array]:
    """Two arrays of ... x reference components, for components of any leading shape.

    The first is the Bhattacharyya distance between the weighted normal densities: minus the log of
    2 sqrt(w f w' f') / (w + w'), integrated. Covariances are compared by their mean ratio alone, since their
    shapes vary too much from draw to draw in many dimensions. The second is the expected log loss of the
    component's rows under the reference component. Both are infinite for padding.
    """
    k, d = reference.mean.shape
    whitener = whiteners(reference.covariance)
    precision = whitener.transpose(0, 2, 1) @ whitener
    shape = (*components.weight.shape, k)
    with np.errstate(all="ignore"):
        whitened = (components.mean.reshape(-1, d) @ whitener.reshape(-1, d).T).reshape(-1, k, d)
        whitened -= np.einsum("jab,jb->ja", whitener, reference.mean)
        gap = np.einsum("ija,ija->ij", whitened, whitened)
        ratio = components.covariance.reshape(-1, d * d) @ precision.reshape(k, -1).T / d
        odds = components.weight.reshape(-1, 1) / reference.weight
        distance = gap / (4 + 4 * ratio) + d / 2 * _log_mean_ratio(ratio) + _log_mean_ratio(odds)
    height = np.log(reference.weight) + np.log(np.diagonal(whitener, axis1=1, axis2=2)).sum(axis=1)
    loss = (gap + d * ratio) / 2 - height
    is_padding = np.isnan(components.weight)[..., np.newaxis]
    return (
        np.where(is_padding, np.inf, np.fmin(distance, 1e300).reshape(shape)),
        np.where(is_padding, np.inf, np.fmin(loss, 1e300).reshape(shape)),
    )


def _log_mean_ratio(ratio: Array) -> Array:
    """The log of the arithmetic over the geometric mean, of two numbers in this ratio."""
    return np.log((1 + ratio) / (2 * np.sqrt(ratio)))


def _assign(distance: Array, known: int) -> tuple[Places, Array]:
    """The matching of greatest total affinity, for distances of draws x components x reference components.

    Two components may match if they are alike, or if each is the other's nearest: one that the rows say
    little about may never come out alike twice. Returns `place` and `affinity`, as `_Matches` has them.
    """
    distance[:, :known] = distance[:, :, :known] = np.inf
    distance[:, range(known), range(known)] = 0.0
    to_component, to_reference = (distance.min(axis=axis, keepdims=True) for axis in (1, 2))
    is_mutual = (distance == to_component) & (distance == to_reference) & (distance < np.inf)
    affinity = np.exp(-np.minimum(distance, _FARTHEST)) * ((distance < _ALIKE) | is_mutual)
    place, best = affinity.argmax(axis=1), affinity.max(axis=1)
    wanted = np.sort(np.where(best > 0, place, -1 - np.arange(place.shape[1])), axis=1)
    if len(contested := np.flatnonzero((wanted[:, 1:] == wanted[:, :-1]).any(axis=1))):
        from scipy.optimize import linear_sum_assignment  # slow to import, and often not needed

        for draw in contested:
            place[draw] = linear_sum_assignment(affinity[draw].T, maximize=True)[1]
        best = np.take_along_axis(affinity, place[:, np.newaxis], axis=1)[:, 0]
    return np.where(best > 0, place, distance.argmin(axis=1)), best


def _find(moments: Moments, reference: Moments, known: int) -> _Matches:
    step = max(1, _CELLS // (moments.mean[0].size * len(reference.weight)))
    blocks = []
    for first in range(0, len(moments.weight), step):
        distance, loss = _compare(moments.at(slice(first, first + step)), reference)
        place, affinity = _assign(distance, known)
        home = np.where(affinity[:, np.newaxis] > 0, loss, np.inf).argmin(axis=2)
        draws, matched = np.nonzero(affinity)
        home[draws, place[draws, matched]] = matched
        to_each = np.take_along_axis(distance, place[..., np.newaxis], axis=1)
        to_own = np.diagonal(to_each, axis1=1, axis2=2)[..., np.newaxis]
        blocks.append((place, affinity, (to_each < _CLOSE_CALL * to_own).sum(axis=2) > 1, home))
    return _Matches(*map(np.concatenate, zip(*blocks, strict=True)))


def _medoids(moments: Moments, known: int) -> Moments:
    """The k components, of draws that all have k, that best match the others.

    They start as one draw's. The least often matched then gives way to the commonest of those left
    unmatched, for as long as that helps, as in partitioning around medoids (Kaufman & Rousseeuw 1990).
    """
    k = moments.weight.shape[1]
    moments = moments.at(evenly(len(moments.weight), int(np.clip(_CANDIDATES // k, *_CANDIDATE_DRAWS))))
    draws = len(moments.weight)
    candidates = Moments(*(array.reshape(-1, *array.shape[2:]) for array in moments))
    distance = _compare(moments, candidates)[0]
    likeness = np.exp(-distance) * (distance < _ALIKE)
    chosen = k * likeness.max(axis=1).sum(axis=0).reshape(draws, k).sum(axis=1).argmax() + np.arange(k)
    place, affinity = _assign(distance[:, :, chosen], known)
    for _ in range(k - known):
        is_left = np.ones((draws, k), bool)
        is_left[np.nonzero(affinity)[0], place[affinity > 0]] = False
        support = (likeness * is_left[..., np.newaxis]).max(axis=1).sum(axis=0) * is_left.ravel()
        weakest = known + affinity[:, known:].sum(axis=0).argmin()
        if support.max() <= affinity[:, weakest].sum():
            break
        trial = np.where(np.arange(k) == weakest, support.argmax(), chosen)
        trial_place, trial_affinity = _assign(distance[:, :, trial], known)
        if trial_affinity.sum() <= affinity.sum():
            break
        chosen, place, affinity = trial, trial_place, trial_affinity
    return candidates.at(chosen)


def _average(moments: Moments, found: _Matches, reference: Moments) -> Moments:
    """The mean of each reference component and its matches, in which the more alike count for more."""
    matches = moments.at((np.arange(len(found.place))[:, np.newaxis], found.place))
    share = np.vstack([found.affinity, np.ones_like(reference.weight)])
    share /= share.sum(axis=0)
    stacks = (np.concatenate([drawn, own[np.newaxis]]) for drawn, own in zip(matches, reference, strict=True))
    return Moments(*(np.einsum("sj,sj...->j...", share, stack) for stack in stacks))


def _mixtures(
    weight: Array, occupied: NDArray[np.bool_], found: _Matches, exists: NDArray[np.bool_], least: int
) -> tuple[Places, Array]:
    """Mixtures x k: the draw that supplies each component, and its weight.

    A draw describes a component only if it has it whole: not split in two, and not merged with a neighbour.
    The mixtures are the draws that have every component so. If those are fewer than `least`, the next best
    are added, and borrow the components that they lack from other draws.
    """
    draws, k = exists.shape
    every, is_matched = np.arange(draws)[:, np.newaxis], found.affinity > 0
    host = found.home[every, found.place]  # the component itself, or the one that it has merged with

    def by_host(hosts: Places, values: Any) -> NDArray[Any]:
        cells = (k * np.arange(len(hosts))[:, np.newaxis] + hosts).ravel()
        return np.bincount(cells, np.ravel(values).astype(float), k * len(hosts)).reshape(-1, k)

    is_whole = exists & (by_host(found.home, occupied) == 1) & (by_host(host, ~is_matched) == 0)
    for fallback in (exists, is_matched, True):
        is_whole |= fallback & (is_whole.sum(axis=0) < max(1, least // 10 * (fallback is exists)))
    flaws = (~is_whole).sum(axis=1)
    limit = np.sort(flaws)[least - 1]
    better, tied = np.flatnonzero(flaws < limit), np.flatnonzero(flaws == limit)
    kept = np.union1d(better, tied[evenly(len(tied), least - len(better))]) if limit else tied

    draw = np.repeat(kept[:, np.newaxis], k, axis=1)
    for j in range(k):
        lenders, lacking = np.flatnonzero(is_whole[:, j]), np.flatnonzero(~is_whole[kept, j])
        draw[lacking, j] = lenders[np.linspace(0, len(lenders) - 1, len(lacking)).astype(np.intp)]
    # Borrowed components share the weight that the draw has in their place, and leave the others' alone.
    own, host = weight[draw, found.place[draw, np.arange(k)]], host[kept]
    is_counted = occupied[kept]
    is_counted[np.arange(len(kept))[:, np.newaxis], found.place[kept]] = True
    held = by_host(found.home[kept], np.where(is_counted, weight[kept], 0.0))
    own *= np.take_along_axis(held, host, axis=1) / np.take_along_axis(by_host(host, own), host, axis=1)
    return draw, own / own.sum(axis=1, keepdims=True)
