"""A quick look at whether a table may need a latent class model, so that other fits never load one."""

from collections.abc import Iterator, Mapping, ValuesView
from typing import TYPE_CHECKING, Any

from unmix.api.options import taken_by
from unmix.data.categories import holds_text, may_be_binary, split_table
from unmix.data.observations import Intervals

if TYPE_CHECKING:
    from unmix.api.indicators import IndicatorTable

CLASS_OPTIONS = ("categorical", "ordinal", "period")
PLAIN_KERNELS = ("auto", "normal")


def family_of(kernel: Any) -> str:
    return str(getattr(kernel, "name", kernel)).strip().lower().replace("_", "-")


def class_table(x: Any, options: Mapping[str, Any]) -> tuple[Any, "IndicatorTable | None"]:
    """`x`, in a form that can be read again, and its indicators if it needs any."""
    x = list(x) if isinstance(x, Iterator | ValuesView) else x
    family, columns = (
        family_of(options.get("kernel") or "normal"),
        [] if isinstance(x, Intervals) else split_table(x)[0],
    )
    is_asked = family == "von-mises" or any(options.get(name) is not None for name in CLASS_OPTIONS)
    may_need = len(columns) > 1 and (
        family not in PLAIN_KERNELS or any(may_be_binary(column) or holds_text(column) for column in columns)
    )
    if not (is_asked or may_need):
        return x, None
    from unmix.api.indicators import read_indicators

    given = {name: value for name, value in options.items() if value is not None}
    return x, read_indicators(x, **taken_by(read_indicators, given))
