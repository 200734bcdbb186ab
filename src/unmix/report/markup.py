"""HTML as a tree of elements, so that text is escaped wherever it goes and none is pasted in as markup."""

from collections.abc import Iterable, Sequence
from xml.etree.ElementTree import Element, tostring

from unmix.results.text import printable

STYLE = """
.unmix { font-family: system-ui, sans-serif; line-height: 1.5; overflow-wrap: break-word }
.unmix h1 { font-size: 1.7em; line-height: 1.25 }
.unmix h2 { font-size: 1.25em; margin-top: 2em; border-bottom: 1px solid #8885; break-after: avoid }
.unmix .headline { font-size: 1.12em; border-left: 4px solid #0072b2; background: #0072b214 }
.unmix .warning { font-weight: 600; border-left: 4px solid #d55e00; background: #d55e0020 }
.unmix .headline, .unmix .warning { padding: .6em .9em }
.unmix figure { margin: 1.6em 0; break-inside: avoid }
.unmix img { display: block; max-width: 100%; height: auto; margin-bottom: .4em }
.unmix figcaption, .unmix caption, .unmix li { font-size: .9em; opacity: .8; text-align: left }
.unmix .table { overflow-x: auto; margin: 1.2em 0; break-inside: avoid }
.unmix table { border-collapse: collapse; font-variant-numeric: tabular-nums; margin: 0; table-layout: auto }
.unmix th, .unmix td { padding: .25em .8em; text-align: right; border-bottom: 1px solid #8884 }
.unmix td + td { white-space: nowrap }
.unmix th { border-bottom-color: currentColor }
.unmix tr > :first-child, .unmix .settings tr > * { text-align: left; white-space: normal }
.unmix .settings { font-size: .9em }
"""


def element(tag: str, *content: str | Element, style_class: str | None = None, **attributes: str) -> Element:
    """An element that holds either text or other elements."""
    made = Element(tag, attributes | ({"class": style_class} if style_class else {}))
    text = "".join(part for part in content if isinstance(part, str))
    made.text = text if tag == "style" else printable(text)
    made.extend([part for part in content if not isinstance(part, str)])
    return made


def paragraph(text: str, style: str | None = None) -> Element:
    return element("p", text, style_class=style)


def table(header: Sequence[str], rows: Iterable[Sequence[str]], style: str | None = None) -> Element:
    head = element("thead", element("tr", *(element("th", cell) for cell in header)))
    body = element("tbody", *(element("tr", *(element("td", cell) for cell in row)) for row in rows))
    return element("div", element("table", head, body, style_class=style), style_class="table")


def as_html(root: Element) -> str:
    return tostring(root, "unicode", method="html")
