import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data_dir():
    """The folder of reference data sets, whose licences keep them out of this repository."""
    folder = os.environ.get("UNMIX_DATA")
    if not folder:
        pytest.skip("UNMIX_DATA is not set")
    return Path(folder)
