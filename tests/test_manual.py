"""The examples in the manual and in the public docstrings run, and the manual's links lead somewhere."""

import doctest
import inspect
import operator
import re
import sys

import numpy as np
import pytest
from examples import FENCE, PAGES, ROOT, run_page

import unmix
from unmix.results.result import IntervalResult
from unmix.results.univariate.column import ColumnResult
from unmix.samplers.driver import Run

FUNCTIONS = [name for name in unmix.__all__ if name.islower()]
CLASSES = [
    name for name in unmix.__all__ if name[0].isupper() and ">>>" in (getattr(unmix, name).__doc__ or "")
]
CLASSES += [f"sklearn.{name}" for name in unmix.sklearn.__all__]

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


@pytest.fixture
def short_runs(monkeypatch, tmp_path, few_draws):
    """Work in an empty folder, and stop every sampler early."""
    check = Run.__post_init__

    def check_and_cap(run):
        check(run)
        object.__setattr__(run, "ess", min(run.ess, 50))
        object.__setattr__(run, "effort", min(run.effort, 0.002))

    monkeypatch.setattr(Run, "__post_init__", check_and_cap)
    monkeypatch.setattr(sys, "excepthook", sys.excepthook)  # Typer replaces it
    monkeypatch.chdir(tmp_path)


def prose(page):
    return FENCE.sub("", page.read_text("utf-8"))


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    documented = re.findall(r"^::: (.*)", prose(page), re.MULTILINE)
    return {*documented, *(re.sub(r"[^\w\- ]", "", each.lower()).replace(" ", "-") for each in headings)}


@each_page
@pytest.mark.usefixtures("short_runs")
@pytest.mark.filterwarnings("ignore:.*converge")
def test_examples_run(page):
    languages = {language for language, _ in FENCE.findall(run_page(page))}
    assert languages <= {"python", "sh", "text", "console", "r"}


@each_page
def test_links_resolve(page):
    broken = []
    for link in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", prose(page)):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    assert not broken


def test_the_site_documents_every_public_name():
    assert {f"unmix.{name}" for name in unmix.__all__} <= anchors(ROOT / "docs" / "api.md")


def check_docstring(documented, names):
    """It names each parameter, and its examples are true. Those add to `names`. Returns how many it has."""
    docstring = inspect.getdoc(documented)
    if inspect.isfunction(documented):
        entries = re.findall(r"^[\w*][\w*, ]*$(?=\n    )", docstring, re.MULTILINE)
        assert set(inspect.signature(documented).parameters) <= {
            "self",
            *re.findall(r"\w+", " ".join(entries)),
        }
    example = doctest.DocTestParser().get_doctest(docstring, names, documented.__qualname__, None, 0)
    failed, attempted = doctest.DocTestRunner().run(example, clear_globs=False)
    assert not failed
    names |= example.globs
    return attempted


@pytest.mark.parametrize("name", FUNCTIONS)
@pytest.mark.usefixtures("short_runs")
def test_a_docstring_names_each_parameter_and_has_a_true_example(name):
    assert check_docstring(getattr(unmix, name), {"np": np, "unmix": unmix})


@pytest.mark.parametrize("name", CLASSES)
@pytest.mark.usefixtures("short_runs")
@pytest.mark.filterwarnings("ignore:.*converge")
def test_the_examples_of_a_class_and_its_methods_are_true(name):
    kind, names = operator.attrgetter(name)(unmix), {"np": np, "unmix": unmix}
    assert check_docstring(kind, names)
    for _, method in inspect.getmembers(kind, inspect.isfunction):
        is_own = any(method in vars(home).values() for home in (kind, ColumnResult, IntervalResult))
        if is_own and ">>>" in (method.__doc__ or ""):
            check_docstring(method, names)
