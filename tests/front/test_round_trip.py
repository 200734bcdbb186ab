"""Whatever the rows were like, a result that was saved opens with the same answers."""

import numpy as np
import pytest
import xarray
from hypothesis import given, settings
from hypothesis import strategies as st

import unmix

pytestmark = pytest.mark.usefixtures("few_draws")
BRIEF = {"ess": 4, "effort": 1e-4, "seed": 1, "threads": 1, "progress": False}
NORMAL = BRIEF | {"kernel": "normal"}
SHAPES = {
    "smooth": lambda rng, n: rng.normal(6 * rng.integers(2, size=n)),
    "rounded": lambda rng, n: rng.normal(10, 2, n).round(),
    "three values": lambda rng, n: np.resize([0.0, 1, 5], n),
    "skewed, with a stray": lambda rng, n: np.r_[rng.lognormal(size=n - 1), 300],
}
KINDS = {
    "populations": lambda rows: unmix.fit(rows["x"], kernel="auto", **rows["options"], **BRIEF),
    "components": lambda rows: unmix.fit(rows["x"], errors=rows["errors"], **rows["options"], **NORMAL),
    "intervals": lambda rows: unmix.fit(rows["intervals"], **rows["options"], **NORMAL),
    "several columns": lambda rows: unmix.fit(rows["x"] | rows["other"], **rows["options"], **NORMAL),
    "estimate": lambda rows: unmix.estimate(
        rows["x"], k=2, errors=rows["errors"], restarts=1, **rows["options"]
    ),
    "populations in columns": lambda rows: unmix.fit(rows["x"] | rows["other"], kernel="auto", **BRIEF),
    "minimum age": lambda rows: unmix.minimum(
        rows["x"], rows["scale"] / 5, log=False, unit=rows["options"]["unit"]
    ),
    "fission tracks": lambda rows: unmix.fission_tracks(*rows["tracks"], zeta=350, rho_d=1.2e6),
    "power path": lambda rows: unmix.power_path(rows["x"], [0.5, 1], **rows["options"], **NORMAL),
    "path of populations": lambda rows: unmix.power_path(rows["x"], [1], kernel="auto", **BRIEF),
    "path of angles": lambda rows: unmix.power_path(rows["other"], [1], kernel="von-mises", **BRIEF),
    "density": lambda rows: unmix.density(rows["x"], **rows["options"], **BRIEF),
    "regression": lambda rows: unmix.density(rows["x"], rows["other"], **BRIEF),
    "joint density": lambda rows: unmix.density(
        rows["x"] | rows["other"], unit=rows["options"]["unit"], **BRIEF
    ),
}
SLOW = {"regression", "joint density", "populations in columns", "path of populations", "path of angles"}


@pytest.mark.parametrize("kind", KINDS)
def test_point_masses_with_gaps_and_a_unit(tmp_path, kind):
    check_round_trip(tmp_path, kind, "three values", 0, 1.0, "x", {"gaps", "unit"})


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind not in SLOW])
@settings(max_examples=3)
@given(
    shape=st.sampled_from(list(SHAPES)),
    seed=st.integers(0, 1000),
    scale=st.sampled_from([1.0, 1e-9, 1e9]),
    name=st.text(st.characters(exclude_categories=["Cs"]), min_size=1, max_size=4),
    extras=st.sets(st.sampled_from(["gaps", "errors", "counts", "unit"])),
)
def test_a_saved_result_opens_with_the_same_answers(tmp_path_factory, kind, shape, seed, scale, name, extras):
    check_round_trip(tmp_path_factory.mktemp("saved"), kind, shape, seed, scale, name, extras)


def check_round_trip(folder, kind, shape, seed, scale, name, extras):
    rng, n = np.random.default_rng(seed), 30
    x = scale * SHAPES[shape](rng, n)
    x[:2] = np.nan if "gaps" in extras else x[:2]
    rows = {
        "x": {name: x},
        "scale": scale,
        "tracks": rng.poisson([[5], [40]], (2, n)),
        "other": {"other": rng.normal(size=n)},
        "intervals": unmix.Intervals(x, x + scale * rng.choice([0, 1, np.inf], n, p=[0.6, 0.3, 0.1])),
        "errors": scale * rng.uniform(0.1, 0.3, n) if "errors" in extras else None,
        "options": {
            "counts": rng.integers(1, 3, n) if "counts" in extras else None,
            "unit": "µm" if "unit" in extras else None,
        },
    }
    original, path = KINDS[kind](rows), folder / "a.nc"
    original.save(path)
    loaded = unmix.load(path)
    assert type(loaded) is type(original)
    assert loaded.to_dict() == original.to_dict()
    assert loaded.summary() == original.summary()
    xarray.testing.assert_identical(loaded.to_datatree(), original.to_datatree())
