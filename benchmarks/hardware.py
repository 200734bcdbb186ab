"""How near the likelihood loop comes to one core's arithmetic, and the sketch pass to its memory."""

import numpy as np

from benchmarks.speed import timed
from unmix.data.sketch import Sketch, Stratum
from unmix.families.normal import Normal
from unmix.numerics.compiling import compiled
from unmix.numerics.memory import address_of, call, floats
from unmix.numerics.vectormath import vexp

ROWS, REPEATS = 256, 200_000
OPERATIONS = 27  # vector instructions for one row under one normal component: 4 for its log, 23 for exp
CHAINED = 64


@compiled
def densities(kernel, x, out):
    values = floats(out)
    for _ in range(REPEATS):
        call(kernel, (x, x, ROWS, 0.1, 1.2, 0.0, out))
        for i in range(ROWS):
            values[i] = vexp(values[i])


@compiled
def multiply_adds(address):
    values = floats(address)
    for _ in range(REPEATS):
        for i in range(ROWS):
            a = b = c = d = value = values[i]
            for _ in range(CHAINED // 4):
                a, b, c, d = a * a + value, b * b - value, c * c + 0.1, d * d - 0.1
            values[i] = 0.01 * (a + b + c + d) + 0.1


def best(job, *arguments):
    return min(timed(job, *arguments)[1] for _ in range(4))


def main():
    x, out = np.random.default_rng(0).normal(size=(2, ROWS))
    each = best(densities, Normal().density_address(), address_of(x), address_of(out)) / (ROWS * REPEATS)
    out[:] = 0.1
    peak = ROWS * REPEATS * (CHAINED + 4) / best(multiply_adds, address_of(out))
    print(f"One row under one component: {1e9 * each:.2f} ns, {OPERATIONS / each / peak:.0%} of a pure")
    print(f"  multiply-add loop's rate ({peak / 1e9:.0f} billion a second).")
    stratum = Stratum(np.sort(np.random.default_rng(0).normal(size=20_000_000)))
    rate, bandwidth = (
        stratum.x.nbytes / best(*job) / 1e9 for job in ((Sketch, [stratum]), (np.max, stratum.x))
    )
    print(f"A sketch level: {rate:.1f} GB/s, {rate / bandwidth:.0%} of a plain read ({bandwidth:.0f} GB/s).")


if __name__ == "__main__":
    main()
