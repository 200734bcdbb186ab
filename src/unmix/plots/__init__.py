"""Figures. Each kind of result has a module whose `pictures` says which figures a result of that kind has."""

import importlib
import inspect
import io
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes
from matplotlib.backend_bases import FigureCanvasBase
from matplotlib.figure import Figure

from unmix.files.atomic import PathLike, write_atomically
from unmix.plots.picture import Picture
from unmix.plots.style import FreeFigure, new_axes, title
from unmix.results.kinds import KINDS, kind_of
from unmix.results.result import Result

FIGURES = (
    "overview", "density", "k", "mixing", "traces", "radial", "bic", "pairs", "ellipses", "conditional",
    "quantiles", "modes", "transfer", "contours", "path", "projection", "profile", "rose", "scatter",
    "samples", "weights", "distances", "regressions",
)  # fmt: skip
_FILE_DPI = 300
_WARNING = "#C03000"


def pictures_of(result: Result) -> dict[str, Picture]:
    """The figures that `result` has, by name. The first is the default."""
    return importlib.import_module(f"{__name__}.{KINDS[kind_of(result)].plots}").pictures(result)


def plot(result: Result, kind: str | None, ax: Axes | None, options: dict[str, Any]) -> Figure:
    pictures = pictures_of(result)
    if kind is None:
        kind = next(name for name, picture in pictures.items() if ax is None or not picture.has_panels)
    if not (isinstance(kind, str) and kind in pictures):
        raise ValueError(f"This result has no figure called {kind!r}. It has: {', '.join(pictures)}.")
    picture = pictures[kind]
    accepted = [
        p.name for p in inspect.signature(picture.draw).parameters.values() if p.kind == p.KEYWORD_ONLY
    ]
    if unknown := sorted(options.keys() - accepted):
        raise ValueError(
            f"The {kind} figure has no option {unknown[0]}. It has: {', '.join(accepted) or 'none'}."
        )
    if "level" in accepted and hasattr(result, "level"):
        options = {"level": result.level} | options
    warning = _warning(result)
    if ax is None:
        figure = FreeFigure(picture.size, layout="constrained")
        picture.draw(result, figure if picture.has_panels else new_axes(figure), **options)
        if warning:
            title(figure, warning, color=_WARNING)
        return figure
    if not isinstance(ax, Axes):
        raise ValueError(f"ax must be one Matplotlib Axes, not a {type(ax).__name__}.")
    if picture.has_panels:
        single = ", ".join(name for name, each in pictures.items() if not each.has_panels)
        raise ValueError(f"The {kind} figure has several panels. Leave out ax, or choose one of: {single}.")
    picture.draw(result, ax, **options)
    if warning:
        ax.text(0.02, 0.98, warning, transform=ax.transAxes, va="top", size="small", color=_WARNING)
    return ax.get_figure(root=True)  # type: ignore[return-value]


def _warning(result: Any) -> str | None:
    runs = (getattr(each, "diagnostics", None) for each in getattr(result, "fits", [result]))
    return next((f"{run.verdict}: do not rely on this." for run in runs if run and not run.converged), None)


def check_request(path: PathLike, kind: str | None) -> None:
    """Refuse what no result could draw, before there is one to ask."""
    _file_format(path)
    if kind is not None and kind not in FIGURES:
        raise ValueError(f"There is no figure called {kind!r}. There are: {', '.join(FIGURES)}.")


def _file_format(path: PathLike) -> str:
    suffix = Path(path).suffix.lower().removeprefix(".")
    if suffix not in FigureCanvasBase.get_supported_filetypes():
        raise ValueError(
            f"The name {str(path)!r} gives no format for a figure. End it in .png, .pdf or .svg."
        )
    return suffix


def write_figure(figure: Figure, path: PathLike) -> None:
    write_atomically(path, finished(figure, format=_file_format(path), dpi=_FILE_DPI))


def finished(figure: Figure, **options: Any) -> bytes:
    """What `savefig` would write for a figure of `plot` that will change no more."""
    figure.get_layout_engine().execute(figure)  # type: ignore[union-attr]
    figure.set_layout_engine(None)  # or savefig would draw everything twice
    content = io.BytesIO()
    figure.savefig(content, **options)
    return content.getvalue()
