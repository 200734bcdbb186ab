"""The report on a path over the power on the likelihood."""

import itertools

from unmix.report.account import Account, Shown, listed, rows_used
from unmix.report.fits import laws_table, subject
from unmix.report.latent_class import class_sentences
from unmix.report.markup import table
from unmix.report.methods import model_sentences
from unmix.results.path import PowerPath


def account(path: PowerPath) -> Account:
    last = path.fits[-1]
    fits = {f"{power:.3g}": fit for power, fit in zip(path.powers, path.fits, strict=True)}
    stretches = [(k, list(powers)) for k, powers in itertools.groupby(fits, lambda power: fits[power].k)]
    leads = [
        f"{k} at power {powers[0]}" if len(powers) == 1 else f"{k} at powers {powers[0]} to {powers[-1]}"
        for k, powers in stretches
    ]
    checks = [
        [power, fit.prior_k.label, f"{fit.diagnostics.ess:,.0f}", f"{fit.diagnostics.rhat:.3f}"]
        for power, fit in fits.items()
    ]
    repeats = (
        f"The fit was repeated with the likelihood raised to each of the powers {listed(list(fits))} "
        f"(Bhattacharya et al. 2019; Miller and Dunson 2019), with seed {last.settings['seed']}."
    )
    if len({fit.prior_k for fit in path.fits}) > 1:
        repeats += " The prior on k followed the power times the number of rows; the one above is the last."
    return Account(
        f"Path over the power for {subject(last)}",
        path.warning,
        f"The most probable number of components is {listed(leads)}. Components that appear only at high "
        "powers may be fitting the shape of a population, or may be too slight for fewer rows to show.",
        [
            Shown(path),
            laws_table("power", {power: fit.p_k for power, fit in fits.items()}, bool(path.warning)),
            " ".join([rows_used(last), *last.notes]),
        ],
        {
            "The fit at the highest power": [Shown(last)],
            "Diagnostics": [table(["power", "prior on k", "effective draws", "R-hat"], checks)],
        },
        " ".join([*(class_sentences if hasattr(last, "indicators") else model_sentences)(last), repeats]),
        {name: value for name, value in last.settings.items() if name != "alpha"},
    )
