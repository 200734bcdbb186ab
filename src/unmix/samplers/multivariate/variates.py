"""Random variates, drawn afresh or over-relaxed.

An over-relaxed draw lands on the far side of its law's centre from the old value, and leaves that law
unchanged (Adler 1981). `correlation` is that between old and new; 0 asks for a fresh draw.
"""

import math

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from unmix.numerics.arrays import Array
from unmix.numerics.compiling import inner
from unmix.numerics.multinormal import MISSING
from unmix.numerics.triangular import cholesky


@inner
def accepts(rng: Generator, log_ratio: float) -> bool:
    uniform = rng.random()
    return uniform < 1 + log_ratio or math.log(uniform) < log_ratio


@inner
def draw_normal(rng: Generator) -> float:
    """Kept apart, like `draw_gamma`, so that NumPy's long routine is compiled once."""
    return rng.standard_normal()


@inner
def draw_gamma(rng: Generator, shape: float) -> float:
    return rng.standard_gamma(shape)


@inner
def draw_error(rng: Generator, noise: Array, matrix: Array, out: Array) -> None:
    """A row's errors, with a standard normal in each gap."""
    d = len(out)
    for a in range(d):
        matrix[a, a] = noise[a] if noise[a] < MISSING else 1.0
        out[a] = draw_normal(rng) if noise[a] > 0 else 0.0
    if len(noise) == d:
        for a in range(d):
            out[a] *= math.sqrt(matrix[a, a])
        return
    for a in range(d):
        for b in range(a):
            matrix[a, b] = noise[d + a * (a - 1) // 2 + b]
    cholesky(matrix)
    for a in range(d - 1, -1, -1):
        out[a] *= matrix[a, a]
        for b in range(a):
            out[a] += matrix[a, b] * out[b]


@inner
def next_normal(rng: Generator, old: float, correlation: float) -> float:
    noise = draw_normal(rng)
    return noise if correlation == 0 else correlation * old + math.sqrt(1 - correlation * correlation) * noise


@inner
def next_gamma(rng: Generator, shape: float, old: float, correlation: float) -> float:
    """A gamma's square root is nearly normal. A Metropolis step makes up the difference."""
    if correlation == 0 or shape < 2:
        return draw_gamma(rng, shape)
    centre, root = math.sqrt(shape - 0.25), math.sqrt(old)
    before = 2 * (root - centre)
    after = next_normal(rng, before, correlation)
    new = centre + after / 2
    if new <= 0:
        return old
    log_ratio = (
        (2 * shape - 1) * math.log(new / root) - (new * new - old) + (after * after - before * before) / 2
    )
    return new * new if accepts(rng, log_ratio) else old


@inner
def fill_uniform(rng: Generator, out: NDArray[np.float64]) -> None:
    """One draw seeds a SplitMix64 stream (Steele, Lea & Flood 2014), whose terms can be made side by side."""
    seed = np.uint64(rng.random() * 2.0**53)
    for i in range(len(out)):
        bits = seed + np.uint64(i + 1) * np.uint64(0x9E3779B97F4A7C15)
        bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
        bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
        out[i] = np.int64((bits ^ (bits >> np.uint64(31))) >> np.uint64(11)) * 2.0**-53
