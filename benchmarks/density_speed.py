"""Speed of `unmix.density` beside NumPyro, and against n: `python -m benchmarks.density_speed`."""

import importlib.util

import numpy as np

import unmix
from benchmarks.density_responses import RESPONSES, simulate
from benchmarks.timing import timed
from unmix.latent import tilted
from unmix.latent.centers import UNBOUNDED, as_center
from unmix.latent.processes import LOG_VARIANCE_FLOOR
from unmix.latent.rows import WeightedRows
from unmix.samplers.diagnostics import diagnose

QUIET = {"seed": 1, "threads": 1, "progress": False}
SAMPLES = {
    "normal": lambda generator, size: generator.standard_normal(size),
    "bimodal": lambda generator, size: generator.normal(generator.choice([-1, 1], size), 2 / 3),
    "gamma": lambda generator, size: generator.gamma(3, size=size),
}


def least_ess(law, y, coefficients, hyper, levels):
    """Over the amplitude, the length scale, and the log density at five quantiles."""
    cells = law.cells(coefficients.reshape(levels.size, -1), levels.ravel(), None)
    heights = cells.logpdf(np.quantile(y, [0.03, 0.25, 0.5, 0.75, 0.97])).T.reshape(-1, *levels.shape)
    return diagnose(dict(enumerate([*heights, *np.moveaxis(hyper, -1, 0)])), 1).ess


def numpyro_rate(y):
    """Effective draws per CPU second of NUTS on the same posterior, non-centred, warm-up included.

    NumPyro is handed unmix's warp, sketch and kernel table, and the noise is fixed for it.
    """
    import jax
    import jax.numpy as jnp
    import numpyro
    from numpyro.distributions import Normal
    from numpyro.infer import MCMC, NUTS, init_to_value

    numpyro.enable_x64()
    prepared = tilted.prepare(WeightedRows.of(y), as_center("normal", UNBOUNDED), UNBOUNDED)
    data, prior, laplace = prepared.posterior.data, prepared.posterior.prior, prepared.laplace

    def model():
        hyper = numpyro.sample("hyper", Normal(prior.mean, prior.sd))
        scaled = numpyro.sample("scaled", Normal(jnp.zeros(len(prior.base))))
        log_variances = prior.base + hyper @ prior.power - jnp.exp(2 * hyper) @ prior.decay
        sds = jnp.exp(jnp.maximum(log_variances, LOG_VARIANCE_FLOOR) / 2)
        coefficients = numpyro.deterministic("coefficients", scaled * sds)
        weights = jax.nn.softmax(data.offset + coefficients @ data.basis)
        numpyro.factor("rows", data.weights @ jnp.log(data.kernel[1] @ weights))

    start = {
        "hyper": laplace.hyper,
        "scaled": laplace.coefficients * np.exp(-prior.log_variances(laplace.hyper) / 2),
    }

    @jax.jit
    def chain(key):
        kernel = NUTS(model, init_strategy=init_to_value(values=start))
        sampler = MCMC(kernel, num_warmup=300, num_samples=1000, progress_bar=False)
        sampler.run(key)
        return sampler.get_samples()

    keys = jax.random.split(jax.random.key(0), 4)
    compiled = chain.lower(keys[0]).compile()
    runs, seconds = timed(lambda: [jax.block_until_ready(compiled(key)) for key in keys])
    coefficients, hyper = (np.array([run[name] for run in runs]) for name in ("coefficients", "hyper"))
    return least_ess(prepared.law, y, coefficients, hyper, np.ones(hyper.shape[:2], int)) / seconds


def main():
    generator = np.random.default_rng(2024)
    unmix.density(generator.standard_normal(1000), ess=10, **QUIET)
    unmix.density(*simulate(RESPONSES["skewed"], 50, generator), ess=10, effort=0.01, **QUIET)

    print("Effective draws per CPU second at n = 500. unmix's time is the whole call.")
    for name, draw in SAMPLES.items():
        y = draw(generator, 500)
        fit, seconds = timed(unmix.density, y, **QUIET)
        ours = least_ess(fit.law, y, fit.draws.coefficients, fit.draws.hyper, fit.draws.level) / seconds
        line = f"  {name:8} unmix {ours:6,.0f}"
        if importlib.util.find_spec("numpyro"):
            theirs = numpyro_rate(y)
            line += f"  NumPyro {theirs:5,.0f}  ratio {ours / theirs:.0f}"
        print(line, flush=True)

    print("CPU seconds for one variable, the mean of three samples.")
    for name, draw in SAMPLES.items():
        few, many = (
            np.mean([timed(unmix.density, draw(generator, size), **QUIET)[1] for _ in range(3)])
            for size in (1000, 1_000_000)
        )
        print(
            f"  {name:8} 1,000 rows {few:.2f}  1,000,000 rows {many:.2f}  ratio {many / few:.1f}", flush=True
        )

    print("CPU seconds for a regression on one predictor.")
    for size in (500, 2000, 8000):
        fit, seconds = timed(unmix.density, *simulate(RESPONSES["heteroscedastic"], size, generator), **QUIET)
        print(
            f"  {size:6,} rows {seconds:5.1f}  {1000 * seconds / size:.1f} for each 1,000  {fit.diagnostics}",
            flush=True,
        )


if __name__ == "__main__":
    main()
