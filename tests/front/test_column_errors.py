import io
import json

import numpy as np
import polars as pl

import unmix
from unmix.data.table_errors import with_correlations


def test_the_command_takes_correlations_a_box_and_a_known_component(command):
    rng = np.random.default_rng(0)
    x, sds, correlations = (
        rng.normal(size=(60, 2)),
        rng.uniform(0.1, 0.4, (60, 2)),
        rng.uniform(-1, 1, (60, 1)),
    )
    pl.DataFrame(np.hstack([x, sds, correlations]), schema=["a", "b", "ea", "eb", "r"]).write_csv("in.csv")
    errors = "--errors ea --errors eb --error-correlations r"
    options = "--box b=-9:inf --known mean=0:0 --ess 20 --effort 0.001 --seed 1 --json --out fit.nc"
    status, out, _ = command(f"fit in.csv -c a -c b {errors} {options}")
    settings, saved = json.loads(out)["settings"], unmix.load("fit.nc")
    assert (status, settings["truncated"], settings["known"]) == (
        0,
        [[None, None], [-9, None]],
        [{"mean": [0, 0]}],
    )
    np.testing.assert_allclose(saved.errors, with_correlations(sds, correlations))
    predicted = pl.read_csv(io.StringIO(command(f"predict fit.nc in.csv {errors}")[1]))
    np.testing.assert_allclose(predicted["p_1"], saved.membership()[:, 0], atol=1e-6)
