import io
import subprocess
import sys
from pathlib import Path

import matplotlib
import numpy as np
import pytest
from gallery import ERRORS, HOSTILE, MAKERS, QUICK, X, Y, result
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.cbook import is_math_text
from matplotlib.figure import Figure
from scipy.stats import chi2

import unmix
from unmix.data.observations import Observations
from unmix.plots import FIGURES, pictures_of
from unmix.plots.histogram import Scale, draw_histogram, exact_rows
from unmix.plots.style import plain


def labelled(ax, label):
    [artist] = [child for child in ax.get_children() if child.get_label() == label]
    return artist


def histogram(rows, **options):
    ax = Figure().add_subplot()
    draw_histogram(ax, rows, Scale.around(rows), **options)
    heights, edges, _ = labelled(ax, "data").get_data()
    return heights * np.diff(edges), edges


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", MAKERS)
def test_every_figure_draws_and_leaves_the_settings_alone(name):
    before = dict.copy(matplotlib.rcParams)
    for kind in pictures_of(result(name)):
        assert kind in FIGURES
        figure = result(name).plot(kind)
        assert figure.canvas.manager is None
        assert figure.axes[0].has_data()
        figure.set_layout_engine(None)  # it takes most of the time, and the reports exercise it
        figure.draw_without_rendering()  # a name that was read as mathematics would fail here
    assert dict.copy(matplotlib.rcParams) == before


def test_the_curve_and_band_are_the_fits_own():
    fit = result("univariate_fit")
    ax = fit.plot("density", level=0.8).axes[0]
    x, curve = labelled(ax, "fit").get_data()
    np.testing.assert_allclose(curve, fit.pdf(x), atol=0.01)
    outline = labelled(ax, "80% band").get_paths()[0].vertices
    assert outline[:, 1].max() == pytest.approx(fit.band(x, 0.8).upper.max(), rel=0.03)
    for j, component in enumerate(fit.components):
        area = np.trapezoid(ax.lines[j - fit.k].get_ydata(), x)
        assert area == pytest.approx(component.weight, abs=0.02)


@pytest.mark.parametrize("name", ["errors", "density"])
def test_on_a_log_axis_areas_are_still_shares(name):
    ax = result(name).plot("density", log=True, limits=(0.5, 30)).axes[0]
    x, curve = labelled(ax, "fit").get_data()
    heights, edges, _ = labelled(ax, "data").get_data()
    assert np.trapezoid(curve, np.log10(x)) == pytest.approx(1, abs=0.02)
    assert heights @ np.diff(np.log10(edges)) == pytest.approx(1)


def test_a_censored_histogram_is_the_kaplan_meier_estimate():
    rng = np.random.default_rng(1)
    life, watch = rng.weibull(2, 4000), rng.uniform(0, 2.5, 4000)
    time = np.minimum(life, watch)
    masses, edges = histogram(Observations(time, np.where(life <= watch, time, np.inf)))
    order = np.argsort(time)
    survival = np.cumprod(1 - (life <= watch)[order] / np.arange(4000, 0, -1))
    np.testing.assert_allclose(1 - masses.cumsum(), np.interp(edges[1:], time[order], survival), atol=0.01)


def test_rows_beyond_a_detection_limit_do_not_pile_up_at_it():
    x = np.linspace(0, 10, 5001)
    lower, upper = (
        np.where(x < 2.03, -np.inf, np.minimum(x, 7.11)),
        np.where(x > 7.11, np.inf, np.maximum(x, 2.03)),
    )
    masses, edges = histogram(Observations(lower, upper))
    np.testing.assert_allclose(edges[[0, -1]], [2.03, 7.11])
    np.testing.assert_allclose(masses / np.diff(edges), 0.1, rtol=0.06)


def test_binned_rows_keep_their_bins_and_open_ends_stay_out():
    ends = np.array([-np.inf, 1, 2, 4, 5, np.inf])
    masses, edges = histogram(Observations(ends[:-1], ends[1:], counts=np.array([1.0, 2, 4, 2, 1])))
    np.testing.assert_allclose([*masses, *edges], [0.2, 0.4, 0.2, 1, 2, 4, 5])


@given(step=st.sampled_from([1e-9, 0.1, 1, 5, 1e9]), levels=st.integers(4, 300), first=st.integers(-500, 500))
def test_rounded_values_make_no_comb_and_counts_are_repeats(step, levels, first):
    values = step * np.arange(first, first + levels)
    masses, _ = histogram(exact_rows(values, np.full(levels, 7.0)))
    assert masses.sum() == pytest.approx(1)
    assert np.ptp(masses[masses > 0][1:-1]) < 1e-9
    np.testing.assert_allclose(masses, histogram(exact_rows(values.repeat(7)))[0])


def test_a_wild_value_is_counted_but_does_not_squash_the_rest():
    ax = unmix.fit(np.append(X, 1e6), kernel="normal", **QUICK).plot("density").axes[0]
    assert ax.get_xlim()[1] < 12
    assert [text.get_text() for text in ax.texts] == ["1 row out of view"]


def test_a_radial_plot_reads_back_each_value_and_error():
    ax = result("errors").plot("radial").axes[0]
    x, y = ax.collections[0].get_offsets().T
    np.testing.assert_allclose(x, X / ERRORS)
    [offset] = np.unique(np.round(np.log(X) - y / x, 9))
    ticks = [text for text in ax.texts if text.get_text().isdecimal()]
    assert len(ticks) >= 3
    for tick in ticks:
        across, up = tick.get_position()
        assert np.exp(offset + up / across) == pytest.approx(float(tick.get_text()))


def test_an_ellipse_holds_its_share_of_the_component():
    fit = result("multivariate_fit")
    ax = fit.plot("ellipses", columns=["y", 0], level=0.7).axes[0]
    for line, component in zip(ax.lines, fit.components, strict=True):
        gaps = line.get_xydata()[:, ::-1] - component.mean
        distances = np.einsum("ia,ab,ib->i", gaps, np.linalg.inv(component.covariance), gaps)
        np.testing.assert_allclose(distances, chi2.ppf(0.7, 2))


def test_three_columns_make_a_corner():
    figure = unmix.fit({"a": X, "b": Y, "c": ERRORS}, kernel="normal", **QUICK).plot()
    figure.savefig(io.BytesIO(), dpi=30)
    assert [ax.get_xlabel() for ax in figure.axes if ax.get_xlabel()] == ["a", "b", "c"]


def test_users_choose_the_axes_and_the_style():
    figure = Figure()
    with matplotlib.rc_context({"axes.prop_cycle": matplotlib.cycler(color=["#123456"])}):
        assert result("univariate_fit").plot("k", ax=figure.add_subplot()) is figure
    assert matplotlib.colors.to_hex(figure.axes[0].patches[0].get_facecolor()) == "#123456"
    assert result("density").plot(ax=Figure().add_subplot()).axes[0].get_ylabel() == "density"


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        ("radial", {}, "no figure called 'radial'. It has: overview, density, k"),
        ("k", {"bins": 3}, "no option bins"),
        ("traces", {"ax": Figure().add_subplot()}, "several panels"),
        ("traces", {"names": ["weight"]}, "must be among k"),
        ("density", {"level": 90}, "between 0 and 1"),
        ("density", {"limits": (3, 1)}, "limits must be"),
        ("density", {"bins": [2, 1]}, "bins must be"),
        ("density", {"k": 50}, "No draw has k = 50"),
    ],
)
def test_a_request_that_cannot_be_met_is_refused(kind, options, message):
    with pytest.raises(ValueError, match=message):
        result("univariate_fit").plot(kind, **options)


@given(st.text("$\\a{_^", max_size=12))
def test_no_name_is_mathematics(name):
    assert not is_math_text(plain(name))
    assert plain(name).replace(r"\$", "$") == name


def test_a_name_is_written_out_as_it_is():
    content = io.StringIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        result("estimate").plot().savefig(content, format="svg")
    assert HOSTILE.split()[1] in content.getvalue()
    with matplotlib.rc_context({"text.usetex": True}):
        assert "\\input" not in plain(r"\input{x}")


def test_the_command_draws_without_pyplot(command):
    result("univariate_fit").save("a.nc")
    code = "import atexit, sys; atexit.register(lambda: print('matplotlib.pyplot' in sys.modules))\n"
    code += "from unmix.command.cli import main; main('show a.nc --plot a.pdf --figure k'.split())"
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert printed.stdout == f"{result('univariate_fit')}\nFalse\n"
    assert Path("a.pdf").read_bytes().startswith(b"%PDF")


def test_a_figure_shows_in_a_notebook_and_joins_pyplot_on_request(monkeypatch):
    from matplotlib import pyplot

    monkeypatch.setattr(pyplot, "show", lambda: None)
    figure = result("univariate_fit").plot("k")
    assert figure._repr_png_()[0].startswith(b"\x89PNG")
    figure.show()
    assert pyplot.gcf() is figure
    pyplot.close(figure)


@pytest.mark.parametrize("name", ["univariate_fit", "estimate", "density"])
def test_the_terminal_draws_two_hills(name):
    row = next(line for line in reversed(result(name).summary().splitlines()) if set(line) == set(" .:#"))
    assert len([hill for hill in row.replace(".", " ").split() if "#" in hill]) == 2


def test_a_lognormal_regression_over_decades_has_a_log_axis():
    x = np.linspace(0, 5, 40)
    y = np.random.default_rng(0).lognormal(x, 0.3)
    assert unmix.estimate(y, k=1, kernel="lognormal", given=x).plot().axes[0].get_yscale() == "log"
