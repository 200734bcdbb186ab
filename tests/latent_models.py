"""Small latent models with every hyperparameter fixed beforehand, and draws from their priors."""

import numpy as np
from scipy.special import softmax

from unmix.latent import additive, conditional, tilted
from unmix.latent.cells import BoundsTransform
from unmix.latent.centers import UNBOUNDED, as_center
from unmix.latent.laws import NOISE_PRIOR, AdditiveLaw, TiltedLaw
from unmix.latent.likelihoods import log_likelihoods
from unmix.latent.processes import ProcessPriorBuilder, sines
from unmix.latent.rows import WeightedRows

NOTHING = np.empty(0)


def plain_rows(values, error=0.0):
    return WeightedRows(values, np.ones(len(values)), np.full(len(values), error), np.zeros(len(values)))


class TiltedModel:
    """One wall, and rows with errors if `error` is given."""

    level_prior = NOISE_PRIOR

    def __init__(self, error=0.0, cells=24, terms=8):
        index = (np.arange(cells) + 0.5) / cells
        atoms, spacings = np.sinh(2 * index), 2 * np.cosh(2 * index) / cells
        basis = np.ascontiguousarray(np.vstack([atoms, sines(index, terms).T]))
        self.law = TiltedLaw(atoms, spacings, -atoms, basis, np.empty((3, 0)), np.array([0, np.inf]))
        builder = ProcessPriorBuilder()
        builder.fixed([0.5])
        builder.process(builder.hyper(1.0, 0.7), (builder.hyper(0.2, 0.5), terms))
        self.prior, self.error = builder.build(smoothness=2.5), error

    def draw_state(self, generator):
        hyper = generator.normal(self.prior.mean, self.prior.sd)
        coefficients = generator.normal(0, np.exp(self.prior.log_variances(hyper) / 2))
        return coefficients, hyper, generator.choice(len(self.level_prior), p=softmax(self.level_prior))

    def cells(self, state, given=NOTHING):
        return self.law.cells(state[0][np.newaxis], np.array([state[2]]), given)

    def draw_values(self, state, generator, size=15):
        return self.cells(state).sample(size, generator) + self.error * generator.standard_normal(size)

    def posterior(self, values):
        return tilted.posterior_of(plain_rows(values, self.error), self.law, self.prior)

    def log_likelihood(self, state, values):
        return self.cells(state).logpdf(values).sum()


class PaperModel(TiltedModel):
    level_prior = np.zeros(1)
    noise_prior = np.array([3.0, 0.5, 0.04])

    def __init__(self):
        scores = np.linspace(-3.5, 3.5, 1025)
        basis = np.vstack([np.ones(1025), scores, sines(np.linspace(0, 1, 1025), additive.TERMS).T])
        self.law = AdditiveLaw(np.exp(-(scores**2) / 2), scores, basis, np.array([0.0, 1.0]))
        self.prior, self.error = additive.prior_of(2, spread=0.3), 0.0
        self._empty = self.posterior(np.zeros(1))

    def draw_state(self, generator):
        """The prior is cut off where the finest grid would ripple."""
        while True:
            coefficients, hyper, level = super().draw_state(generator)
            coefficients[-1] = np.log(self.noise_prior[1] / generator.gamma(self.noise_prior[0])) / 2
            if np.isfinite(log_likelihoods(self._empty.data, 0, coefficients[np.newaxis])[0][0]):
                return coefficients, hyper, level

    def posterior(self, values):
        return additive.posterior_of(plain_rows(values), self.law, self.prior, self.noise_prior)

    def log_likelihood(self, state, values):
        """With the log noise's inverse-gamma prior in place of its normal one."""
        log_noise, (shape, scale, _) = state[0][-1], self.noise_prior
        own = -2 * shape * log_noise - scale * np.exp(-2 * log_noise) + (log_noise / 100) ** 2 / 2
        return super().log_likelihood(state, values) + own


class RegressionModel(TiltedModel):
    """Its frame comes from rows that the tests never see again."""

    def __init__(self):
        generator = np.random.default_rng(0)
        given = np.column_stack([generator.random(60), generator.integers(0, 2, 60)])
        values = given[:, 0] + generator.standard_normal(60)
        model = conditional.prepare(values, given, as_center("normal", UNBOUNDED), BoundsTransform())
        self.law, self.given = model.law, given[:6]
        self.prior = model.posterior.prior._replace(sd=model.posterior.prior.sd / 2)

    def draw_values(self, state, generator):
        return np.concatenate([self.cells(state, row).sample(1, generator) for row in self.given])

    def posterior(self, values):
        return conditional.posterior_of(values, self.given, self.law, self.prior)

    def log_likelihood(self, state, values):
        pairs = zip(values[:, np.newaxis], self.given, strict=True)
        return sum(self.cells(state, row).logpdf(value).sum() for value, row in pairs)
