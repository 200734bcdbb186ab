"""Columns that were worked out from others, so that all the rows lie on a plane or close to one."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from unmix.data.table import StandardTable, listed_columns
from unmix.numerics.arrays import Array
from unmix.numerics.multinormal import MISSING

_COLLINEAR = 2e-7  # a little above what single precision leaves of an exact relation
_SEARCHED_ROWS = 20_000
_FENCE = 5.0  # sds
_THINNEST = 1e-4  # of the added thickness, to which predictions are squeezed back


def refuse_collinear(table: StandardTable, names: Sequence[str]) -> None:
    standard = table.values[:_SEARCHED_ROWS]
    usable = (np.abs(standard) < _FENCE) & (table.variances[:_SEARCHED_ROWS] < MISSING)
    complete = usable.all(axis=1)
    if len(np.unique(standard[complete][: 50 * len(names)], axis=0)) > len(names) + 2:
        sets = [(np.arange(len(names)), complete)]
    else:  # too few rows to show more than that two columns are copies
        pairs = np.transpose(np.triu_indices(len(names), 1))
        sets = [(pair, usable[:, pair].all(axis=1)) for pair in pairs]
    for columns, rows in sets:
        part = standard[np.ix_(rows, columns)]
        if len(part) < 5 or not np.ptp(part, axis=0).all():
            continue
        _, sizes, directions = np.linalg.svd(
            (part - part.mean(axis=0)) / part.std(axis=0), full_matrices=False
        )
        flat = directions[sizes < _COLLINEAR * sizes[0]]
        if len(flat) and len(np.unique(part, axis=0)) > len(columns) + 2:
            guilty = [names[a] for a in columns[np.abs(flat).max(axis=0) > 1e-4]]
            raise ValueError(
                f"{listed_columns(guilty)} are collinear: one is a copy or a linear combination of the "
                f"others, so clusters have no thickness. Leave out {len(flat)} of them."
            )


def thickened(table: StandardTable, thickness: Array, rng: np.random.Generator) -> StandardTable:
    """The table with noise added wherever its rows are thinner than `thickness`, an sd for each column.

    A relation is seldom quite linear, and a chain of thin curves would follow its bend.
    """
    is_usable = ((np.abs(table.values) < _FENCE) & (table.variances == 0)).all(axis=1)
    if is_usable.sum() < 2 * len(thickness):
        return table
    variances, directions = np.linalg.eigh(np.cov((table.values[is_usable] / thickness).T))
    root = thickness[:, np.newaxis] * directions * np.sqrt(np.maximum(1 - variances, 0))
    added = rng.standard_normal(table.values.shape) @ root.T * (table.variances == 0)
    shrink = np.sqrt(np.clip(variances, _THINNEST**2, 1))
    thinning = thickness[:, np.newaxis] * (directions * shrink) @ directions.T / thickness
    centre = table.values[is_usable].mean(axis=0)
    return replace(
        table,
        values=table.values + added,
        spread=table.spread + root @ root.T,
        thinning=np.column_stack([thinning, centre - thinning @ centre]) if shrink.min() < 1 else None,
    )
