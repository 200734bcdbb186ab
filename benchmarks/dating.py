"""Coverage and time of the minimum age model: `python -m benchmarks.dating`."""

import time

import numpy as np

from unmix.api.minimum import find_minimum
from unmix.dating.grains import MeasuredGrains

SAMPLES = 200


def main():
    print(f"{SAMPLES} samples of the three-parameter model, with sigma 0.7 and errors of 5% to 20%.")
    for size, share in ((20, 0.3), (60, 0.05), (60, 0.7)):
        generator, covered, started = np.random.default_rng(size), [], time.process_time()
        for _ in range(SAMPLES):
            errors = generator.uniform(0.05, 0.2, size)
            truths = np.abs(generator.normal(0, 0.7, size)) * (generator.random(size) > share)
            limit = find_minimum(MeasuredGrains(generator.normal(truths, errors), errors), 3)
            covered.append(
                [low < 0 < high for low, high in (limit.profile_interval(0.95), limit.interval(0.95))]
            )
        profile, posterior = np.mean(covered, axis=0)
        seconds = (time.process_time() - started) / SAMPLES
        print(f"{size} grains, {share:.0%} at the minimum: {profile:.1%}, {posterior:.1%} in {seconds:.2f} s")


if __name__ == "__main__":
    main()
