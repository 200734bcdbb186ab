import gc
import os
from pathlib import Path
from unittest import mock

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")
gc.set_threshold(
    50_000, 20, 100
)  # Numba's compiler and Matplotlib otherwise spend a tenth of their time there


@pytest.fixture(scope="module")
def few_draws():
    """For a module about the form of results and not their accuracy: a run may end after 16 draws a chain."""
    with mock.patch("unmix.samplers.driver._LEAST_DRAWS", 16):
        yield


@pytest.fixture(scope="session")
def data_dir():
    """The folder of reference data sets, whose licences keep them out of this repository."""
    folder = os.environ.get("UNMIX_DATA")
    if not folder:
        pytest.skip("UNMIX_DATA is not set")
    return Path(folder)
