import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from bs4 import BeautifulSoup
from gallery import HOSTILE, MAKERS, result

import unmix
from unmix.report import account_of
from unmix.results.text import printable, probability, with_interval


def is_inert(page):
    attributes = [(name, value) for tag in page.find_all() for name, value in tag.attrs.items()]
    return not page.find("script") and all(
        value.startswith("data:") for name, value in attributes if name in ("src", "href")
    )


@pytest.mark.parametrize("name", MAKERS)
def test_every_result_has_a_self_contained_report(name, tmp_path):
    result(name).report(tmp_path / "a.html")
    page = BeautifulSoup((tmp_path / "a.html").read_bytes(), "html.parser")
    assert is_inert(page)
    assert len(page.find_all("img")) >= 2
    assert {"Diagnostics", "Methods"} <= {heading.text for heading in page.find_all("h2")}
    assert printable(HOSTILE) in page.h1.text or name in (
        "censored",
        "counts",
        "dirichlet_process",
        "fission_tracks",
    )
    methods = page.find("h2", string="Methods").find_next("p").text
    assert "seed 1" in methods or name.endswith(("estimate", "minimum_age"))
    assert len(set(re.findall(r"[a-z.] \(?(?:19|20)\d\d[);]", methods))) <= len(page.find_all("li"))


def test_the_report_gives_the_fits_own_figures(command):
    status, out, _ = command(
        "fit data.csv -c x --kernel normal --ess 300 --seed 4 --sd shared --json --report a.html"
    )
    found, page = json.loads(out), BeautifulSoup(Path("a.html").read_bytes(), "html.parser")
    assert status == 0
    assert (
        f"2 normal components (probability {probability(found['p_k']['2'])})"
        in page.find(class_="headline").text
    )
    for component in found["components"]:
        assert page.find("td", string=with_interval(component["mean"], component["mean_interval"]))
    assert page.find("td", string="poisson:0.5")
    assert all(text in page.text for text in ("seed 4", "common, unknown sd", "Vehtari, A."))
    assert bool(page.find(class_="warning")) != found["diagnostics"]["converged"]


@pytest.mark.parametrize("name", ["univariate_fit", "populations"])
def test_the_methods_give_the_priors_in_numbers(name):
    fit = result(name)
    laws, methods = fit.settings["priors"], account_of(fit).methods
    [stated] = re.findall(r"location was normal about (\S+) with sd", methods)
    assert float(stated) == pytest.approx(laws["location"]["centre"], abs=0.1)
    for draws, law in (
        (fit.draws.location, laws["location"]),
        (np.log(fit.draws.spread), laws["log spread"]),
    ):
        assert abs(np.nanmedian(draws) - law["centre"]) < 2 * np.hypot(law["level_sd"], law["sds"][0])


def test_the_methods_give_the_priors_and_the_logarithms_of_several_columns():
    rng = np.random.default_rng(0)
    table = {
        "up": 50 + rng.lognormal(size=400),
        "down": 7 - rng.lognormal(size=400),
        "c": rng.normal(size=400),
    }
    methods = account_of(unmix.fit(table, ess=20, effort=0.01, seed=1)).methods
    [(below, above)] = re.findall(r"to fit log\(up - (\S+)\) and log\((\S+) - down\), each", methods)
    assert (float(below), float(above)) == pytest.approx((50, 7), abs=0.15)
    assert "covariance 24 C" in methods
    assert "between 4 and 802, whose excess over 2 was" in methods


def test_the_prior_on_a_regressions_slopes_is_given_in_the_values_units():
    rng = np.random.default_rng(0)
    given = rng.normal(size=300)
    fit = unmix.fit(rng.normal(900 * given, 100), given=given, ess=20, effort=0.01, seed=1)
    [stated] = re.findall(r"slope, less .*? that level about \S+ with sd ([\d.]+)\.", account_of(fit).methods)
    assert float(stated) == pytest.approx(1.5 * 100, rel=0.15)


def test_a_notebook_shows_the_answer_and_warns_of_a_short_run():
    fit = unmix.fit({HOSTILE: result("density").y}, kernel="normal", ess=1e5, time_limit=1e-3, seed=1)
    page = BeautifulSoup(fit._repr_html_(), "html.parser")
    assert is_inert(page)
    assert "DID NOT CONVERGE" in page.find(class_="warning").text
    assert printable(HOSTILE) in page.h3.text
    assert (len(page.find_all("img")), len(page.find_all("table"))) == (1, 2)


def test_a_browser_shows_every_figure_and_runs_no_name(tmp_path):
    browser = shutil.which("chromium") or pytest.skip("chromium is not on PATH")
    result("univariate_fit").report(tmp_path / "report.html")
    # The report's policy forbids scripts, so a page around it does the looking.
    (tmp_path / "probe.html").write_text(
        '<iframe src="report.html" width="900" onload="const page = this.contentDocument;'
        "document.querySelector('pre').textContent = JSON.stringify({title: page.title,"
        "scripts: page.scripts.length, widths: [...page.images].map(image => image.naturalWidth),"
        'spill: page.documentElement.scrollWidth - page.documentElement.clientWidth})"></iframe><pre></pre>'
    )
    flags = [
        "--headless",
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        "--allow-file-access-from-files",
        "--dump-dom",
    ]
    flags += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    arguments = [
        browser,
        *flags,
        f"--user-data-dir={tmp_path / 'profile'}",
        (tmp_path / "probe.html").as_uri(),
    ]
    dom = subprocess.run(arguments, capture_output=True, check=True, timeout=120).stdout
    seen = json.loads(BeautifulSoup(dom, "html.parser").pre.text)
    assert (seen["title"], seen["scripts"], seen["spill"]) == (
        f"Mixture analysis of {printable(HOSTILE)}",
        0,
        0,
    )
    assert len(seen["widths"]) == 3
    assert min(seen["widths"]) > 300
