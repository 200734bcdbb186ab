"""Keeping the draws of a wide table small enough to save.

Every draw keeps its own weights, means and sds. Correlations are kept for as many draws as there is room for,
and each other component borrows those of the kept one that is most like it.
"""

import math

import numpy as np

from unmix.numerics.arrays import Array, evenly
from unmix.samplers.driver import Block

_PREFIXES = ("", "component_")
_WHOLE_BYTES = 12e6  # of covariances, up to which the draws are left as they are
_VECTOR_BYTES, _CORRELATION_BYTES = 8e6, 5e6
_LEAST_DRAWS = 1.25  # for each effective draw that was asked for
_FEWEST_LENDERS = 20  # draws
_AT_ONCE = 1000  # components


def compacted(draws: Block, scale: Array, ess: float) -> tuple[Block, Block]:
    """The draws as they will be read back from a file, and the correlations that they share, if they must."""
    prefixes = [prefix for prefix in _PREFIXES if f"{prefix}covariance" in draws]
    if sum(draws[f"{prefix}covariance"].nbytes for prefix in prefixes) < _WHOLE_BYTES:
        return draws, {}
    vectors = 1.5 * sum(draws[f"{prefix}mean"].nbytes for prefix in prefixes)
    step = max(1, min(math.ceil(vectors / _VECTOR_BYTES), int(draws["k"].size / (_LEAST_DRAWS * ess))))
    draws, correlations = {name: array[:, ::step] for name, array in draws.items()}, {}
    for prefix in prefixes:
        unit, covariance = 1.0 if prefix else scale, draws.pop(f"{prefix}covariance")
        sd = np.sqrt(np.diagonal(covariance, axis1=3, axis2=4))
        places, source = _lenders(
            draws[f"{prefix}mean"] / unit, sd / unit, _CORRELATION_BYTES / len(prefixes)
        )
        correlation = covariance[places] / (sd[places][..., np.newaxis] * sd[places][:, np.newaxis])
        roots = np.linalg.cholesky(correlation + 1e-12 * np.eye(len(scale)))
        correlations[f"{prefix}correlation_roots"] = roots[:, *np.tril_indices(len(scale))].astype(np.float32)
        draws |= {f"{prefix}relative_sd": (sd / unit).astype(np.float32), f"{prefix}correlation": source}
    return with_covariances(draws, correlations, scale), correlations


def with_covariances(draws: Block, correlations: Block, scale: Array) -> Block:
    """The inverse of `without_covariances`."""
    draws, d = dict(draws), len(scale)
    for name, triangles in correlations.items():
        prefix, roots = name.removesuffix("correlation_roots"), np.zeros((len(triangles), d, d))
        roots[:, *np.tril_indices(d)] = triangles
        sd = draws[f"{prefix}relative_sd"].astype(float) * (1.0 if prefix else scale)
        covariance = draws[f"{prefix}covariance"] = (roots @ roots.swapaxes(1, 2))[
            draws[f"{prefix}correlation"]
        ]
        covariance *= sd[..., np.newaxis]
        covariance *= sd[..., np.newaxis, :]
    return draws


def without_covariances(draws: Block, correlations: Block) -> Block:
    return {
        name: array for name, array in draws.items() if not (correlations and name.endswith("covariance"))
    }


def _lenders(mean: Array, sd: Array, room: float) -> tuple[tuple[np.ndarray, ...], np.ndarray]:
    """Where the components that keep their correlations are, and which of them each component takes."""
    (chains, length, _, d), present = mean.shape, ~np.isnan(mean[..., 0])
    share = room / (2 * d * (d + 1) * present.sum())
    is_kept = np.zeros(chains * length, bool)
    is_kept[evenly(len(is_kept), max(int(share * len(is_kept)), _FEWEST_LENDERS))] = True
    is_lender, source = present & is_kept.reshape(chains, length, 1), np.zeros(present.shape, np.int32)
    source[is_lender] = np.arange(is_lender.sum())
    traits = np.concatenate([np.arcsinh(mean - np.median(mean[is_lender], axis=0)), np.log(sd)], axis=3)
    lenders, borrowers = traits[is_lender], traits[present & ~is_lender]
    nearest = [
        (np.square(lenders).sum(axis=1) - 2 * borrowers[start : start + _AT_ONCE] @ lenders.T).argmin(axis=1)
        for start in range(0, len(borrowers), _AT_ONCE)
    ]
    source[present & ~is_lender] = np.concatenate([np.zeros(0, np.intp), *nearest])
    return np.nonzero(is_lender), source
