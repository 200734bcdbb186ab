"""What the maximum likelihood estimates of latent classes and of regressions share."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any

from unmix.results.probabilities import text_keys, whole_keys
from unmix.results.result import Component, Result

UNCONVERGED_NOTE = "The search stopped before it had converged, so a better mixture may exist."
_SCALARS = ("n", "rows_skipped", "log_likelihood", "bic", "converged", "settings")


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class LikelihoodEstimate(Result):
    """The `log_likelihood` has every constant, and `bic_by_k` holds each k that was compared."""

    n: int
    rows_skipped: int
    columns: tuple[str, ...]
    log_likelihood: float
    bic: float
    bic_by_k: dict[int, float]
    converged: bool
    settings: dict[str, Any]
    notes: tuple[str, ...]

    method = "em"

    @property
    @abstractmethod
    def components(self) -> list[Component]: ...

    @property
    @abstractmethod
    def k(self) -> int: ...

    def to_dict(self) -> dict[str, Any]:
        return {name: value for name, value in self._shared_settings().items() if name != "converged"} | {
            "method": self.method,
            "k": self.k,
            "weights": [component["weight"] for component in self.components],
            "components": [dict(component) for component in self.components],
            "diagnostics": {"converged": self.converged},
        }

    def _shared_settings(self) -> dict[str, Any]:
        """This class's fields, as entries for the `settings` of `Parts`."""
        lists = {
            "columns": list(self.columns),
            "notes": list(self.notes),
            "bic_by_k": text_keys(self.bic_by_k),
        }
        return {name: getattr(self, name) for name in _SCALARS} | lists

    @staticmethod
    def _shared_fields(settings: dict[str, Any]) -> dict[str, Any]:
        """The inverse of `_shared_settings`."""
        return {name: settings[name] for name in _SCALARS} | {
            "columns": tuple(settings["columns"]),
            "notes": tuple(settings["notes"]),
            "bic_by_k": whole_keys(settings["bic_by_k"]),
        }
