"""Every one of scikit-learn's estimator checks, on each estimator. The tests run only the quicker ones.

The checks are of conventions, and many fit ten columns, so the chains are cut short unless --full is given.
"""

import sys
import time
import warnings
from collections import Counter

from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.estimator_checks import check_estimator

from unmix.latent import chain
from unmix.samplers import driver
from unmix.sklearn import DensityEstimator, DensityRegressor, MixtureEstimator


def show(check_name, status, exception, **_):
    print(f"  {status:8}{check_name}", "" if exception is None else exception, flush=True)


def main():
    warnings.simplefilter("ignore", ConvergenceWarning)
    if "--full" not in sys.argv:
        driver.CHAINS, driver._LEAST_DRAWS, chain._WINDOWS = 2, 12, ()
    failed = 0
    for kind in (DensityRegressor, DensityEstimator, MixtureEstimator):
        start = time.process_time()
        results = check_estimator(kind(ess=5, effort=1e-3), on_fail=None, on_skip=None, callback=show)
        tally = Counter(result["status"] for result in results)
        print(f"{kind.__name__}: {dict(tally)} in {time.process_time() - start:.0f} CPU seconds", flush=True)
        failed += tally["failed"]
    raise SystemExit(failed > 0)


if __name__ == "__main__":
    main()
