"""Shares a chain's time between looking for sites, births and deaths at them, and stays."""

import copy
import math

import numpy as np
from numpy.random import Generator

from unmix.numerics.arrays import Array
from unmix.priors.multinormal import ComponentPrior
from unmix.priors.partitions import PartitionPrior
from unmix.samplers.multivariate.bridge.move import Outcome, try_bridge
from unmix.samplers.multivariate.bridge.patch import new_patch
from unmix.samplers.multivariate.bridge.path import BIRTH, DEATH, STAY, Path, new_movers
from unmix.samplers.multivariate.bridge.site import Site
from unmix.samplers.multivariate.bridge.soft import feature_count
from unmix.samplers.multivariate.bridge.survey import Entry, Survey, covariance_of, listed, site_like
from unmix.samplers.multivariate.state import Clusters, Rows, Space, new_clusters

_MOST_FEATURES = 8_000_000  # of the rows that one bridge works on
_STAY_SHARE = 0.5
_MOST_HEAT = 2.6
_PROBE_BONUS = 3.0  # a probe's site is only a guess, which lowers its log ratio
_MOST_COLUMNS = 20


def _most_members(d: int) -> int:
    return _MOST_FEATURES // feature_count(d)


def can_bridge(clusters: Clusters) -> bool:
    """Whether a bridge has room for the two smallest clusters, slivers apart."""
    size, d = np.sort(clusters.size[: clusters.occupied[0]]), len(clusters.shape)
    return d <= _MOST_COLUMNS and size[size >= size.mean() / 10][:2].sum() < _most_members(d)


def only(kind: int) -> Array:
    """The rates that pick one kind of path at one site. No birth or death can be accepted under them."""
    return (np.arange(4) > kind).astype(float)


def _cost(outcome: Outcome, ticks: int, t: int, n: int, d: int) -> float:
    """Nominal seconds, fitted once to measurements."""
    nanoseconds = 6e4 + (ticks - outcome.ticks) * t * (40 + 2 * d * d)
    if outcome.site >= 0:
        scoring = (t + 2 * outcome.clusters) * (0.8 + 0.022 * d * d)
        step = 100 + 12 * d * d + 0.7 * d**3 + outcome.rows * (0.1 + 0.02 * feature_count(d))
        nanoseconds += (
            n * (2 + 0.5 * d)
            + outcome.rows * (10 + 3 * d + scoring)
            + outcome.steps * outcome.clusters * step
        )
    return 1e-9 * nanoseconds


class BridgeBuilder:
    """`work` is in nominal seconds. `jumps` counts the births and deaths that were accepted.

    How many tries are made never depends on the state, except through reviews, which grow ever rarer.
    """

    def __init__(
        self,
        rng: Generator,
        prior: ComponentPrior,
        partition: PartitionPrior,
        clusters: Clusters,
        rows: Rows,
        space: Space,
    ) -> None:
        n, d = rows.values.shape
        self.work, self.jumps = 0.0, 0
        self._rng, self._prior, self._partition = rng, prior, partition
        self._clusters, self._rows, self._space = clusters, rows, space
        self._trial, self._seen, self._survey = new_clusters(d), new_clusters(d, 1), Survey(prior)
        most = min(n, _most_members(d))
        self._patch, self._movers = new_patch(rows.log_density.copy(), most), new_movers(most, d)
        self._spent = np.full((3, 2), [2e-4 + 2e-7 * n, 1])  # seconds and tries of each kind, from a guess
        self._given = self._reviewed = 0.0
        self._review()

    def run(self, seconds: float) -> None:
        """Spend about so long. The clusters' moments must then be counted afresh."""
        rng, survey = self._rng, self._survey
        if self._given > 1.1 * self._reviewed + 30 * self._price:
            self._review()
        self._given += seconds
        age = self._given / self._price  # in tries
        probing = 1 / (1 + age / 100) + 0.1 / (1 + age / 3000)
        for _ in range(rng.poisson(probing * seconds / self._price)):
            self._probe()
        for _ in range(rng.poisson(_STAY_SHARE * seconds / self._stay_price)):
            self.attempt(self._homes, self._home_rates, 1, self._stay())
        ticks = rng.poisson((1 - _STAY_SHARE) * seconds * self._rates[-1])
        while ticks:
            before = self.work
            outcome = self.attempt(survey.sites, self._rates, ticks, self._crossing())
            if outcome.site >= 0:
                survey.note_try(outcome, self.work - before)
                survey.note_cluster(self._seen, outcome.log_ratio)
                self.jumps += outcome.moved
            ticks = outcome.ticks

    def findings(self) -> list[Entry]:
        self._review()
        return self._survey.entries

    def adopt(self, findings: list[Entry]) -> None:
        """Replace this chain's findings by those of all the chains."""
        self._survey.entries = copy.deepcopy(findings)
        self._review()

    def attempt(self, sites: Site, rates: Array, ticks: int, path: Path) -> Outcome:
        outcome = try_bridge(
            self._rng, self._prior, self._partition, sites, rates, ticks, path, self._clusters, self._trial,
            self._seen, self._rows, self._patch, self._movers, self._space,
        )  # fmt: skip
        cost = _cost(outcome, ticks, self._clusters.occupied[0], *self._rows.values.shape)
        if outcome.site >= 0:
            self._spent[outcome.kind] += cost, 1
        self.work += cost
        return outcome

    def _crossing(self) -> Path:
        """No one path suits every site, so each try varies it."""
        longer, faster, further = self._rng.uniform(-1, 1, 3)
        return Path(6 * 1.7**longer, 0.88 * 1.15**faster, 150 * self._usual_size * 6**further, 0.0)

    def _stay(self) -> Path:
        """Most are short and cool. A hot one needs more and smaller steps."""
        longer, faster, further = self._rng.uniform(-1, 1, 3)
        heat = _MOST_HEAT * self._rng.random() ** 1.5
        return Path(
            (25 + 45 * heat) * 1.4**longer, (0.78 - 0.08 * heat) * 1.15**faster, 50 * 6**further, heat
        )

    def _probe(self) -> None:
        """See how near a cluster comes to dying, or a part of one to being born. The chain stays as it is."""
        rng, clusters, rows = self._rng, self._clusters, self._rows
        j = rng.integers(clusters.occupied[0])
        kind, size, mean = DEATH, clusters.size[j], clusters.mean[j]
        if rng.random() < 0.7:
            candidates = rng.choice(np.flatnonzero(rows.label == j), rng.choice([1, 10]))
            kind, mean = BIRTH, rows.values[candidates[self._patch.usual[candidates].argmin()]]
            size = max(size * math.exp(rng.uniform(-2.5, -0.7)), 5)
        site = listed([site_like(size, mean, covariance_of(clusters, j))])
        outcome = self.attempt(site, only(kind), 20, self._crossing())
        self._survey.note_cluster(self._seen, outcome.log_ratio + _PROBE_BONUS)

    def _review(self) -> None:
        clusters, t = self._clusters, self._clusters.occupied[0]
        self._survey.review((1 - _STAY_SHARE) * (self._given - self._reviewed))
        self._reviewed, self._rates = self._given, np.append(0.0, self._survey.rates.cumsum())
        self._homes = listed(
            [site_like(clusters.size[j], clusters.mean[j], covariance_of(clusters, j)) for j in range(t)]
        )
        self._usual_size = len(self._rows.label) / t
        # Stays get time by how doubtful a cluster's rows are, and cost more the more rows it has.
        size, rates = clusters.size[:t], np.zeros((t, 3))
        rates[:, STAY] = (np.bincount(self._rows.label, self._rows.doubt) / size + 0.01) / (
            size + 0.3 * self._usual_size
        )
        self._home_rates = np.append(0.0, rates.cumsum())
        self._price = np.divide(*self._spent[:STAY].sum(axis=0))
        self._stay_price = np.divide(*self._spent[STAY])
