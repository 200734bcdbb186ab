"""The sources that a methods paragraph may cite."""

import re

_REFERENCES = {
    "Bakk and Kuha 2018": (
        "Bakk, Z. and Kuha, J. (2018). Two-step estimation of models between latent classes and external "
        "variables. Psychometrika 83, 871-892."
    ),
    "Besag and Clifford 1991": (
        "Besag, J. and Clifford, P. (1991). Sequential Monte Carlo p-values. Biometrika 78, 301-304."
    ),
    "Bhattacharya et al. 2019": (
        "Bhattacharya, A., Pati, D. and Yang, Y. (2019). Bayesian fractional posteriors. Annals of "
        "Statistics 47, 39-66."
    ),
    "Chen et al. 2010": (
        "Chen, Y., Welling, M. and Smola, A. (2010). Super-samples from kernel herding. Proceedings of the "
        "26th Conference on Uncertainty in Artificial Intelligence, 109-116."
    ),
    "Dayton and Macready 1988": (
        "Dayton, C. M. and Macready, G. B. (1988). Concomitant-variable latent-class models. Journal of the "
        "American Statistical Association 83, 173-178."
    ),
    "Ferguson 1973": (
        "Ferguson, T. S. (1973). A Bayesian analysis of some nonparametric problems. Annals of Statistics "
        "1, 209-230."
    ),
    "Galbraith and Green 1990": (
        "Galbraith, R. F. and Green, P. F. (1990). Estimating the component ages in a finite mixture. "
        "Nuclear Tracks and Radiation Measurements 17, 197-206."
    ),
    "Galbraith and Laslett 1993": (
        "Galbraith, R. F. and Laslett, G. M. (1993). Statistical models for mixed fission track ages. "
        "Nuclear Tracks and Radiation Measurements 21, 459-470."
    ),
    "Galbraith et al. 1999": (
        "Galbraith, R. F., Roberts, R. G., Laslett, G. M., Yoshida, H. and Olley, J. M. (1999). Optical "
        "dating of single and multiple grains of quartz from Jinmium rock shelter, northern Australia: "
        "part I. Archaeometry 41, 339-364."
    ),
    "Goodman 1974": (
        "Goodman, L. A. (1974). Exploratory latent structure analysis using both identifiable and "
        "unidentifiable models. Biometrika 61, 215-231."
    ),
    "Green 1995": (
        "Green, P. J. (1995). Reversible jump Markov chain Monte Carlo computation and Bayesian model "
        "determination. Biometrika 82, 711-732."
    ),
    "Hennig 2010": (
        "Hennig, C. (2010). Methods for merging Gaussian mixture components. Advances in Data Analysis and "
        "Classification 4, 3-34."
    ),
    "Miller and Harrison 2018": (
        "Miller, J. W. and Harrison, M. T. (2018). Mixture models with a prior on the number of components. "
        "Journal of the American Statistical Association 113, 340-356."
    ),
    "Miller and Dunson 2019": (
        "Miller, J. W. and Dunson, D. B. (2019). Robust Bayesian inference via coarsening. Journal of the "
        "American Statistical Association 114, 1113-1125."
    ),
    "Neal 2000": (
        "Neal, R. M. (2000). Markov chain sampling methods for Dirichlet process mixture models. Journal of "
        "Computational and Graphical Statistics 9, 249-265."
    ),
    "Ohn and Lin 2023": (
        "Ohn, I. and Lin, L. (2023). Optimal Bayesian estimation of Gaussian mixtures with growing number "
        "of components. Bernoulli 29, 1195-1218."
    ),
    "Pati et al. 2011": (
        "Pati, D., Bhattacharya, A. and Dunson, D. B. (2011). Posterior convergence rates in non-linear "
        "latent variable models. Preprint."
    ),
    "Plummer 2015": (
        "Plummer, M. (2015). Cuts in Bayesian graphical models. Statistics and Computing 25, 37-43."
    ),
    "Richardson and Green 1997": (
        "Richardson, S. and Green, P. J. (1997). On Bayesian analysis of mixtures with an unknown number of "
        "components (with discussion). Journal of the Royal Statistical Society B 59, 731-792."
    ),
    "Roodaki et al. 2014": (
        "Roodaki, A., Bect, J. and Fleury, G. (2014). Relabeling and summarizing posterior distributions in "
        "signal decomposition problems when the number of components is unknown. IEEE Transactions on Signal "
        "Processing 62, 4091-4104."
    ),
    "Rubin 1981": "Rubin, D. B. (1981). The Bayesian bootstrap. Annals of Statistics 9, 130-134.",
    "Vehtari et al. 2021": (
        "Vehtari, A., Gelman, A., Simpson, D., Carpenter, B. and Bürkner, P.-C. (2021). Rank-normalization, "
        "folding, and localization: an improved R-hat for assessing convergence of MCMC. Bayesian Analysis "
        "16, 667-718."
    ),
    "Wu and Yang 2020": (
        "Wu, Y. and Yang, P. (2020). Optimal estimation of Gaussian mixtures via denoised method of "
        "moments. Annals of Statistics 48, 1981-2007."
    ),
}


def cited_in(text: str) -> list[str]:
    """The full reference for each source that `text` names, as "Neal 2000" or "Neal (2000)"."""
    bare = re.sub(r"[()]", "", text)
    return [reference for citation, reference in _REFERENCES.items() if citation in bare]
