"""Components that many samples have in common, and each sample's own weights."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np

from unmix.data.design import places_among
from unmix.data.labels import one_column_of_labels
from unmix.numerics.arrays import Array, evenly
from unmix.results.result import Band, Component, Parts
from unmix.results.text import WIDTH, aligned, counted, paragraphs, printable
from unmix.results.varying.base import VaryingFit
from unmix.results.varying.logit import share_cells

_MOST_PRINTED = 30  # samples
_DISTANCE_DRAWS = 200
_ABSENT, _PRESENT = 0.1, 0.9


class Distances(NamedTuple):
    """Samples x samples, in the order of `labels`: posterior medians, and the ends of central intervals."""

    labels: list[Any]
    median: Array
    lower: Array
    upper: Array


@dataclass(frozen=True, repr=False, eq=False)
class SamplesFit(VaryingFit):
    """What `unmix.fit` returns with `samples`.

    `weight_draws` is draws x samples x components, with 0 where a component is absent. `sizes` counts each
    sample's rows. All of it is given the most probable k.
    `sample_column` names the column that the labels came from.
    """

    option: ClassVar[str] = "samples"

    labels: list[Any]
    sizes: Array
    weight_draws: Array
    sample_column: str

    @cached_property
    def weights_by_sample(self) -> dict[Any, Array]:
        """{label: its posterior mean weights}, in the order of `components`."""
        return dict(zip(self.labels, self.weight_draws.mean(axis=0), strict=True))

    @cached_property
    def presence_by_sample(self) -> dict[Any, Array]:
        """{label: the probability that each component is present in it}."""
        return dict(zip(self.labels, (self.weight_draws > 0).mean(axis=0), strict=True))

    def sample_table(self, level: float | None = None) -> list[Component]:
        """A dict for each sample: `sample`, `n`, and each component's `weights`, `weight_intervals` and
        probability of being `present`."""
        intervals = np.stack(self._band(level), axis=-1)
        return [
            Component(
                sample=label,
                n=round(size),
                weights=self.weights_by_sample[label].tolist(),
                weight_intervals=interval.tolist(),
                present=self.presence_by_sample[label].tolist(),
            )
            for label, size, interval in zip(self.labels, self.sizes.tolist(), intervals, strict=True)
        ]

    def distances(self, level: float | None = None) -> Distances:
        """How far apart each pair of samples is: the share of one that would have to change component to
        match the other. This is the total variation distance between their weights, from 0 to 1."""
        drawn = self.weight_draws[evenly(len(self.weight_draws), _DISTANCE_DRAWS)].transpose(2, 1, 0).copy()
        ends, figures = [0.5, *self.pooled._ends(level)], np.zeros((3, len(self.labels), len(self.labels)))
        for s in range(1, len(self.labels)):
            gaps = np.abs(drawn[:, :s] - drawn[:, s, np.newaxis]).sum(axis=0) / 2
            figures[:, s, :s] = figures[:, :s, s] = np.quantile(gaps, ends, axis=1)
        return Distances(self.labels, *figures)

    @property
    def row_columns(self) -> dict[str, list[str]]:
        """The options that new rows take, and the names of the columns that the fit had for them."""
        return {self.option: [self.sample_column]}

    def sample_rows(self) -> list[list[str]]:
        """The table of samples x components, with its heading."""
        cells = share_cells(self.weight_draws.mean(axis=0), self._band(None))
        rows = [[self.sample_column, "rows", *(str(j + 1) for j in range(self.k))]]
        for label, size, own in zip(self.labels, self.sizes, cells, strict=True):
            marked = [
                "-" if p < _ABSENT else cell + "?" * bool(p < _PRESENT)
                for cell, p in zip(own, self.presence_by_sample[label], strict=True)
            ]
            rows.append([printable(str(label)), f"{size:,.0f}", *marked])
        return rows

    @property
    def sample_caption(self) -> str:
        return (
            f"Each sample's weights, with {100 * self.level:g}% intervals. A dash marks a {self.noun} whose "
            f"probability of being present is under {_ABSENT}, and a question mark one under {_PRESENT}"
        )

    def to_dict(self) -> dict[str, Any]:
        own: dict[str, Any] = {
            "samples": [dict(row) for row in self.sample_table()],
            "weights_by_sample": {str(label): own.tolist() for label, own in self.weights_by_sample.items()},
        }
        if len(self.labels) <= _MOST_PRINTED:
            own["distances"] = {
                name: np.asarray(a).tolist() for name, a in self.distances()._asdict().items()
            }
        return self.pooled.to_dict() | own

    def _band(self, level: float | None) -> Band:
        return Band(*np.quantile(self.weight_draws, self.pooled._ends(level), axis=0))

    def _code(self, given: Any) -> Array:
        _, labels, codes = one_column_of_labels([given] if np.isscalar(given) else given, self.option)
        return places_among(tuple(self.labels), labels, codes, "sample")[:, np.newaxis]

    def _weights_of(self, coded: Array, k: int | None) -> Array:
        if k not in (None, self.k):
            raise ValueError(f"The samples' weights are those for k = {self.k}. Fit again with k={k}.")
        # No run shows that a component is surely absent, and one row of it would show otherwise.
        floor = 1 / (len(self.weight_draws) * (1 + self.sizes[:, np.newaxis]))
        return (self.weight_draws.mean(axis=0) + floor)[coded[:, 0].astype(np.intp)]

    def _summary_lines(self) -> list[str]:
        rows, lines = self.sample_rows()[: 1 + _MOST_PRINTED], paragraphs([f"{self.sample_caption}:"])
        first = 2
        while first < len(rows[0]):  # as many components side by side as fit
            end = first + 1
            while (
                end < len(rows[0]) and len(aligned([[*r[:2], *r[first : end + 1]] for r in rows])[0]) <= WIDTH
            ):
                end += 1
            lines += [""] * (first > 2) + aligned([[*row[:2], *row[first:end]] for row in rows])
            first = end
        if (unseen := len(self.labels) - _MOST_PRINTED) > 0:
            lines.append(f"The JSON and the report have {counted(unseen, 'more sample')}.")
        return lines

    def _own_parts(self) -> tuple[dict[str, Any], dict[str, Any]]:
        settings = {"labels": self.labels, "sample_column": self.sample_column}
        return settings, {"sizes": self.sizes, "weight_draws": self.weight_draws}

    @staticmethod
    def _own_fields(parts: Parts) -> dict[str, Any]:
        settings = {name: parts.settings[name] for name in ("labels", "sample_column")}
        return settings | {name: parts.data[name] for name in ("sizes", "weight_draws")}
