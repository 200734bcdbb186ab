"""What a report says, apart from how it is laid out, and the sentences that several kinds share."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element

from unmix.report.markup import table
from unmix.results.result import Result
from unmix.results.text import counted_rows
from unmix.samplers.diagnostics import RHAT_LIMIT, TAIL_SHARE, Diagnostics


class Shown(NamedTuple):
    """A figure, drawn only if the page includes it. By default, the first one with its own caption."""

    result: Result
    kind: str | None = None
    options: dict[str, Any] | None = None
    caption: str | None = None


Blocks = list[str | Element | Shown]
"""Paragraphs, tables and figures."""


@dataclass(frozen=True)
class Account:
    """A notebook shows the `warning`, `headline` and `answer`. `methods` cites from `references`."""

    title: str
    warning: str | None
    headline: str
    answer: Blocks
    sections: dict[str, Blocks]
    methods: str
    settings: dict[str, Any]


def listed(names: Sequence[str], word: str = "and") -> str:
    return names[0] if len(names) == 1 else f"{', '.join(names[:-1])} {word} {names[-1]}"


def rows_used(result: Any) -> str:
    skipped = result.rows_skipped
    left_out = f", leaving out {skipped:,} more that lacked a value" if skipped else ""
    return f"This uses {counted_rows(result)}{left_out}."


def diagnostics_blocks(diagnostics: Diagnostics) -> Blocks:
    tails = {name: f"{ess:,.0f}" for name, ess in diagnostics.tail_ess_of.items()}
    rows = [
        [name.replace("_", " "), f"{ess:,.0f}", tails.get(name, ""), f"{diagnostics.rhat_of[name]:.3f}"]
        for name, ess in diagnostics.ess_of.items()
    ]
    return [
        f"{diagnostics} Each quantity below needs {diagnostics.target_ess:,.0f} effective draws, "
        f"{TAIL_SHARE * diagnostics.target_ess:,.0f} in its tails, and an R-hat under {RHAT_LIMIT}. That "
        "shows that the chains agree, not that the model suits the data.",
        table(["quantity", "effective draws", "in the tails", "R-hat"], rows),
    ]


def sampling_sentence(diagnostics: Diagnostics, seed: int) -> str:
    verdict = "" if diagnostics.converged else ", which fell short of the targets for convergence"
    return (
        f"We kept {diagnostics.draws:,} draws from each of {diagnostics.chains} chains, with seed {seed}. "
        f"The smallest effective sample size was {diagnostics.ess:,.0f} and the largest rank-normalised "
        f"R-hat {diagnostics.rhat:.3f} (Vehtari et al. 2021){verdict}."
    )
