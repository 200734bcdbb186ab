"""The stop rule, on chains whose behaviour is known."""

import numpy as np
import pytest
from scipy.signal import lfilter

from unmix.samplers import progress
from unmix.samplers.diagnostics import ess_and_rhat
from unmix.samplers.driver import MEET, Run, run_chains


class Autoregression:
    """Its `k` never moves from where it starts."""

    def __init__(self, rng, memory, k=2):
        self.rng, self.memory, self.k, self.work, self.last = rng, memory, k, 0.0, 0.0

    def warm_up(self):
        yield

    def advance(self, draws, thin):
        self.work += 1e-5 * draws * thin
        x = lfilter([1], [1, -self.memory], self.rng.normal(size=draws * thin), zi=[self.memory * self.last])[
            0
        ]
        self.last = x[-1]
        return {"x": x[thin - 1 :: thin], "k": np.full(draws, self.k)}


@pytest.mark.parametrize("memory", [0.0, 0.99])
def test_it_runs_until_the_target_and_keeps_few_draws(memory):
    draws, diagnostics = run_chains(lambda _, rng: Autoregression(rng, memory), ("k", "x"), Run(seed=1), 10)
    assert diagnostics.converged
    assert 1000 <= ess_and_rhat(draws["x"])[0] < 5000
    assert draws["x"].shape[1] <= 1500


def test_a_k_that_never_moves_is_trusted_only_if_the_chains_agree():
    _, diagnostics = run_chains(
        lambda i, rng: Autoregression(rng, 0, 2 + i % 2), ("k", "x"), Run(seed=1), 0.1
    )
    assert not diagnostics.converged
    assert diagnostics.rhat_of["k"] > 2
    assert "DID NOT CONVERGE" in str(diagnostics)
    assert "Raise effort" in str(diagnostics)


@pytest.mark.parametrize(("memory", "converges"), [(0.99, True), (0.99999, False)])
def test_patience_is_spent_only_on_a_run_that_can_use_it(memory, converges):
    chains = []

    def start(_, rng):
        chains.append(Autoregression(rng, memory))
        return chains[-1]

    _, diagnostics = run_chains(start, ("x",), Run(seed=1), 0.2, patience=10)
    assert diagnostics.converged == converges
    assert (chains[0].work > 0.25) == converges


def test_a_small_target_earns_stuck_chains_no_patience():
    chains = []

    def start(index, rng):
        chains.append(Autoregression(rng, 0, 2 + index % 2))
        return chains[-1]

    run_chains(start, ("k",), Run(seed=1, ess=5), 0.02, patience=10)
    assert chains[0].work < 0.025


def test_any_effort_is_allowed():
    assert run_chains(lambda _, rng: Autoregression(rng, 0), ("x",), Run(seed=1, effort=1e300), 1)[
        1
    ].converged


def test_a_slow_start_is_left_out():
    class Late(Autoregression):
        def advance(self, draws, thin):
            block, self.done = super().advance(draws, thin), getattr(self, "done", 0) + draws * thin
            block["x"][np.arange(self.done - draws * thin, self.done, thin) < 41] = -500
            return block

    draws, diagnostics = run_chains(
        lambda i, rng: (Autoregression if i else Late)(rng, 0), ("x",), Run(seed=1), 1
    )
    assert diagnostics.converged
    assert draws["x"].min() > -10


def test_chains_meet_during_warm_up():
    arrived, seen = [], []

    class Meeting(Autoregression):
        def warm_up(self):
            arrived.append(self)
            yield MEET
            seen.append(len(arrived))

    run_chains(lambda _, rng: Meeting(rng, 0), ("x",), Run(seed=1, threads=1), 1)
    assert seen == [4] * 4


def test_a_long_run_shows_progress(monkeypatch, capsys):
    monkeypatch.setattr(progress, "_LOG_SECONDS", 0)
    run_chains(lambda _, rng: Autoregression(rng, 0.9), ("x",), Run(seed=1), 1)
    output = capsys.readouterr()
    assert (output.out, "of 1,000 effective draws" in output.err) == ("", True)


@pytest.mark.parametrize("shift", [0, 0.5])
def test_diagnostics_match_arviz(shift):
    import arviz

    rng = np.random.default_rng(2)
    x = lfilter([1], [1, -0.7], rng.standard_t(2, (4, 2000))) + shift * np.arange(4)[:, np.newaxis]
    for values in (x, x.round()):
        ess, rhat = ess_and_rhat(values)
        assert ess == pytest.approx(float(arviz.ess(values)), rel=0.02)
        assert rhat == pytest.approx(float(arviz.rhat(values)), abs=1e-4)
