"""Looking responses up by pattern changes neither the likelihood nor its derivatives."""

import numpy as np

from unmix.api.indicators import read_indicators
from unmix.samplers.reversible_jump.adaptation import laplace, packed
from unmix.samplers.reversible_jump.likelihood import likelihood_of
from unmix.samplers.reversible_jump.modes import find_mode, set_state
from unmix.samplers.reversible_jump.state import workspace
from unmix.samplers.reversible_jump.sweep import room_for, schedule_of, sweeps


def test_patterns_give_what_rows_give():
    rng = np.random.default_rng(0)
    x = np.where(
        rng.random((1500, 9)) < 0.05, np.nan, rng.integers([2, 2, 3, 2, 5, 2, 2, 4, 2], size=(1500, 9))
    )
    table = read_indicators(x, categorical=[2, 7], ordinal=4).model
    quick = table.model(np.log([1e-9, 0.3, 0.3, 0.4]), 2.0)
    assert 1 < len(quick.likelihood.runs) < 9
    found = []
    for model in (quick, quick._replace(likelihood=likelihood_of(table.responses))):
        work = workspace(model)
        mode = find_mode(model, work, table.seeds(np.random.default_rng(1))[:4], 0, steps=0)
        kept, modes = room_for(1, work, len(mode.block)), packed([laplace(mode)], model.likelihood.columns)
        set_state(work, mode.theta, 0)
        sweeps(model, work, rng, modes, schedule_of({}), False, 0, kept)
        found.append((mode.total, mode.factor, kept.gradient))
    for by_pattern, by_row in zip(*found, strict=True):
        np.testing.assert_allclose(by_pattern, by_row, rtol=1e-7, atol=1e-12)
