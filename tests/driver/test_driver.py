"""The stop rule, on chains whose behaviour is known."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy.signal import lfilter

from unmix.samplers import driver, progress
from unmix.samplers.diagnostics import diagnose, ess_and_rhat, tail_ess
from unmix.samplers.driver import MEET, Run, many_runs, run_chains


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
    assert " s left)" in output.err


def test_a_tail_that_is_seldom_visited_is_not_converged():
    x = np.random.default_rng(3).normal(size=(4, 4000))
    for chain in x:
        for start in (500, 2500):
            chain[start : start + 104] += 10
    diagnostics = diagnose({"x": x}, 300)
    assert (diagnostics.ess > 300, diagnostics.rhat < 1.01) == (True, True)
    assert not diagnose({"x": x}, diagnostics.ess).converged
    assert "in the tails" in str(diagnose({"x": x}, diagnostics.ess))


@pytest.mark.parametrize("warm_steps", [1, 10**9])
def test_the_time_limit_gives_every_chain_the_same_draws(monkeypatch, warm_steps):
    clock = [0.0]

    class Timed(Autoregression):
        def warm_up(self):
            for _ in range(warm_steps):
                clock[0] += 0.01
                yield

        def advance(self, draws, thin):
            clock[0] += 1e-5 * draws * thin
            return super().advance(draws, thin)

    monkeypatch.setattr(driver, "time", SimpleNamespace(monotonic=lambda: clock[0]))
    run = Run(seed=1, threads=1, time_limit=5, started=0.0)
    draws, diagnostics = run_chains(lambda _, rng: Timed(rng, 0.99999), ("x",), run, 1e6)
    assert 5 <= clock[0] < 5.5
    assert (diagnostics.stopped, draws["x"].shape) == ("time limit", (4, diagnostics.draws))
    assert diagnostics.draws > 100
    assert str(diagnostics).startswith("DID NOT CONVERGE (stopped at the time limit)")


def test_chains_that_are_stopped_unevenly_are_cut_to_the_shortest():
    class Uneven(Autoregression):
        def advance(self, draws, thin):
            block = super().advance(draws, thin)
            self.work += 2e-3 * (self.k == 2)
            return block

    chains = [Uneven(np.random.default_rng(k), 0, k) for k in (1, 2)]
    workers = [driver._Worker(chain) for chain in chains]
    for worker in workers:
        for _ in range(2):
            worker.extend(500, 1)
    whole = [worker.trace("x") for worker in workers]
    driver._even_out(workers)
    assert len(whole[0]) > len(whole[1]) > 1
    np.testing.assert_array_equal(
        driver._stack(workers, slice(None))["x"], [whole[0][: len(whole[1])], whole[1]]
    )


def test_an_interrupt_keeps_the_draws_unless_the_run_is_one_of_many():
    class Interrupted(Autoregression):
        def advance(self, draws, thin):
            if self.work > 0.1:
                raise KeyboardInterrupt
            return super().advance(draws, thin)

    def sample():
        return run_chains(lambda _, rng: Interrupted(rng, 0.9999), ("x",), Run(seed=1), 10)

    draws, diagnostics = sample()
    assert (diagnostics.stopped, diagnostics.converged) == ("interrupt", False)
    assert np.isfinite(draws["x"]).all()
    with many_runs(), pytest.raises(KeyboardInterrupt):
        sample()


@pytest.mark.parametrize("shift", [0, 0.5])
def test_diagnostics_match_arviz(shift):
    import arviz

    rng = np.random.default_rng(2)
    x = lfilter([1], [1, -0.7], rng.standard_t(2, (4, 2000))) + shift * np.arange(4)[:, np.newaxis]
    for values in (x, x.round()):
        ess, rhat = ess_and_rhat(values)
        assert ess == pytest.approx(float(arviz.ess(values)), rel=0.02)
        assert rhat == pytest.approx(float(arviz.rhat(values)), abs=1e-4)
    assert tail_ess(x) == pytest.approx(float(arviz.ess(x, method="tail", prob=(0.05, 0.95))), rel=0.03)
