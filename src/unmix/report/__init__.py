"""A result as a web page: in full for `--report`, and in brief for a notebook."""

import base64
import importlib
import warnings
from xml.etree.ElementTree import Element

import matplotlib

import unmix
from unmix.files.atomic import PathLike, write_atomically
from unmix.plots import finished, pictures_of
from unmix.report.account import Account, Shown
from unmix.report.markup import STYLE, as_html, element, paragraph, table
from unmix.report.references import cited_in
from unmix.results.kinds import KINDS, kind_of
from unmix.results.result import Result

# Should any text ever come through as markup, it could still run nothing and fetch nothing.
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_PAGE_STYLE = "body { max-width: 54em; margin: 2.5em auto; padding: 0 1em; color: #1b1b1b; background: #fff }"
_PIXELS_PER_INCH = 100


def write_report(result: Result, path: PathLike) -> None:
    write_atomically(path, report_html(result).encode())


def report_html(result: Result) -> str:
    account = account_of(result)
    body = [element("h1", account.title), *_opening(account), *_blocks(account.answer)]
    for heading, blocks in account.sections.items():
        body += [element("h2", heading), *_blocks(blocks)]
    shown = account.settings | {"priors": None}  # the methods give those
    settings = [[name, _setting(value)] for name, value in shown.items() if value is not None]
    methods = f"{account.methods} The computations used unmix {unmix.__version__}."
    body += [
        element("h2", "Methods"),
        paragraph(methods),
        table(["setting", "value"], settings, style="settings"),
    ]
    if references := cited_in(methods):
        body += [element("h2", "References"), element("ul", *(element("li", each) for each in references))]
    head = [
        element("meta", charset="utf-8"),
        element("meta", content=_POLICY, **{"http-equiv": "Content-Security-Policy"}),
        element("meta", name="viewport", content="width=device-width, initial-scale=1"),
        element("title", account.title),
        element("style", _PAGE_STYLE, STYLE),
    ]
    page = element("html", element("head", *head), element("body", *body, style_class="unmix"), lang="en")
    return f"<!DOCTYPE html>\n{as_html(page)}\n"


def notebook_html(result: Result) -> str:
    account = account_of(result)
    body = [element("h3", account.title), *_opening(account), *_blocks(account.answer)]
    # The last two classes keep MathJax from reading dollar signs in users' names.
    return as_html(
        element("div", element("style", STYLE), *body, style_class="unmix tex2jax_ignore mathjax_ignore")
    )


def account_of(result: Result) -> Account:
    return importlib.import_module(f"{__name__}.{KINDS[kind_of(result)].report}").account(result)


def _opening(account: Account) -> list[Element]:
    warning = [paragraph(account.warning, "warning")] if account.warning else []
    return [*warning, paragraph(account.headline, "headline")]


def _blocks(blocks: list[str | Element | Shown]) -> list[Element]:
    return [
        paragraph(block) if isinstance(block, str) else _figure(block) if isinstance(block, Shown) else block
        for block in blocks
    ]


def _figure(shown: Shown) -> Element:
    pictures = pictures_of(shown.result)
    kind = shown.kind or next(iter(pictures))
    # The browser sets the text, so it has letters that Matplotlib's font lacks. The salt makes ids repeat.
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "unmix"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = shown.result.plot(kind, **shown.options or {})
        content = finished(figure, format="svg", dpi=160, metadata={"Date": None})
    source = "data:image/svg+xml;base64," + base64.b64encode(content).decode()
    caption = shown.caption or pictures[kind].caption
    width = f"{figure.get_figwidth() * _PIXELS_PER_INCH:.0f}"
    image = element("img", src=source, alt=f"Figure: {kind}", width=width)
    return element("figure", image, element("figcaption", caption))


def _setting(value: object) -> str:
    if isinstance(value, dict):
        return " ".join(f"{name}={_setting(each)}" for name, each in value.items())
    if isinstance(value, list | tuple):
        return f"({', '.join(map(_setting, value))})"
    return "none" if value is None else str(value).removesuffix(".0")
