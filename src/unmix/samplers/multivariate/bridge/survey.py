"""The sites that a chain has found, what it has learned of them, and how often each is worth a try."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from unmix.numerics.arrays import Array
from unmix.priors.multinormal import ComponentPrior, whiteners
from unmix.samplers.multivariate.bridge.move import AT_SITE, Outcome
from unmix.samplers.multivariate.bridge.site import Site, nearest_site
from unmix.samplers.multivariate.state import Clusters, new_clusters

_WORTH = 2.3  # a cluster among others is known about as well as from this many square roots of its rows
_PROMISING = -9.0  # the least log ratio that says anything of a site
_HOPE = 0.003  # the promise with which a new site is credited
_ALIKE = 1.3  # sites that are less unlike than this are one
_MOST_SITES = 40
_RAREST = 0.03  # a site that is filled or empty less often than this gets no more ticks for it


def site_like(size: float, mean: Array, covariance: Array) -> Site:
    whitener = whiteners(covariance)
    return Site(size, _WORTH * math.sqrt(size), mean.copy(), np.tril(np.linalg.inv(whitener)), whitener)


def covariance_of(clusters: Clusters, j: int) -> Array:
    root = np.linalg.inv(clusters.whitener[j])
    return root @ root.T


def listed(sites: Sequence[Site]) -> Site:
    return Site._make(np.array(values, float) for values in zip(*sites, strict=True))


@dataclass
class Entry:
    """`sums` of 1 and the size, mean and covariance of the clusters seen at a site, weighted by promise.

    `ticks`, `tries` and their total `promise` are kept for births and for deaths.
    """

    site: Site
    sums: list[Array]
    ticks: Array = field(default_factory=lambda: np.zeros(2))
    tries: Array = field(default_factory=lambda: np.zeros(2))
    promise: Array = field(default_factory=lambda: np.zeros(2))
    cost: float = 0.0

    @property
    def ease(self) -> float:
        """Roughly the share of tries that would succeed if births and deaths were equally favoured."""
        return math.sqrt(np.prod((self.promise + _HOPE) / (self.tries + 1)))


class Survey:
    """`sites` and their `rates` of births, deaths and stays change only in `review`."""

    def __init__(self, prior: ComponentPrior) -> None:
        d = len(prior.rounding)
        self._prior, self._matrix, self._one = prior, np.zeros((d, d)), new_clusters(d, 1)
        self.entries: list[Entry] = []
        self._nowhere = Site._make(values[:0] for values in listed([site_like(1, np.zeros(d), np.eye(d))]))
        self.sites = self._known = self._nowhere
        self.rates = np.zeros((0, 3))

    def note_try(self, outcome: Outcome, cost: float) -> None:
        entry = self.entries[outcome.site]
        entry.tries[outcome.kind] += 1
        entry.cost += cost
        if outcome.log_ratio > -math.inf:
            entry.promise[outcome.kind] += math.exp(min(outcome.log_ratio / 2, 2))

    def note_cluster(self, seen: Clusters, log_ratio: float) -> None:
        """Learn from a cluster that nearly came or went. It founds a site if none is like it."""
        if not log_ratio > _PROMISING:
            return
        figures = [np.ones(()), seen.size[0], seen.mean[0], covariance_of(seen, 0)]
        at, distance = nearest_site(self._prior, self._known, seen, 0, self._matrix)
        if distance > AT_SITE:
            at = len(self.entries)
            self.entries.append(
                Entry(site_like(seen.size[0], *figures[2:]), [0 * value for value in figures])
            )
            self._known = listed([entry.site for entry in self.entries])
        entry, weight = self.entries[at], math.exp(min(log_ratio, 0) / 3)
        entry.sums = [total + weight * value for total, value in zip(entry.sums, figures, strict=True)]

    def review(self, seconds: float) -> None:
        """Move the sites to what was seen, and keep the best. The old rates served for `seconds`."""
        for entry, rates in zip(self.entries, self.rates, strict=False):
            entry.ticks += seconds * rates[:2]
        distinct: list[Entry] = []
        for entry in sorted(self.entries, key=lambda entry: -entry.sums[0]):
            size, mean, covariance = (total / entry.sums[0] for total in entry.sums[1:])
            entry.site = site_like(float(size), mean, covariance)
            self._one.size[0], self._one.mean[0], self._one.whitener[0] = size, mean, entry.site.whitener
            if nearest_site(self._prior, self._list(distinct), self._one, 0, self._matrix)[1] > _ALIKE:
                distinct.append(entry)
        self.entries = sorted(distinct, key=lambda entry: -entry.ease)[:_MOST_SITES]
        self.sites = self._known = self._list(self.entries)
        if self.entries:
            self.rates = self._share_out()

    def _list(self, entries: Sequence[Entry]) -> Site:
        return listed([entry.site for entry in entries]) if entries else self._nowhere

    def _share_out(self) -> Array:
        """Ticks for each second of work. Square roots spread the tries so as to shorten the longest waits.

        Births and deaths get equal time, so a site that is seldom filled is soon emptied again.
        """
        cost = np.array([(entry.cost + 1e-3) / (entry.tries.sum() + 1) for entry in self.entries])
        called_for = np.clip([(entry.tries + 1) / (entry.ticks + 2) for entry in self.entries], _RAREST, 1)
        flow = np.array([entry.ease for entry in self.entries]) * np.sqrt(called_for.prod(axis=1))
        tries = np.sqrt(flow / cost)
        tries /= 2 * tries @ cost
        return np.column_stack([tries[:, np.newaxis] / called_for, np.zeros(len(tries))])
