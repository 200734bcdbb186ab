"""Files of every format version must go on opening, and giving the answers that they gave.

`PYTHONPATH=tests python tests/front/test_old_files.py` adds the gallery's results that the current version's
folder lacks. Never write an existing file or answer again.
"""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from gallery import MAKERS, result

import unmix
from unmix.files.storage import FORMAT_VERSION
from unmix.results.kinds import KINDS, kind_of

SAVED = Path(__file__).with_name("saved")
WITH_PREDICTORS = ("samples_fit", "varying_weights_fit", "regression_fit", "regression_estimate")


def answers(loaded):
    if kind_of(loaded) == "power_path":
        return loaded.p_k.ravel().tolist()
    if kind_of(loaded) == "minimum_age":
        return [loaded.estimate, *loaded.profile_interval(), *loaded.interval()]
    if kind_of(loaded) == "fission_tracks":
        return [loaded.central.age, loaded.minimum.median, *(peak.age for peak in loaded.peaks)]
    if hasattr(loaded, "indicators") or kind_of(loaded) in WITH_PREDICTORS:
        return loaded.membership()[:4, 0].tolist()
    values = [[3.0, 14.0], [8.0, 19.0]]
    if kind_of(loaded) in ("multivariate_fit", "joint_density"):
        return loaded.logpdf(values).tolist()
    if getattr(loaded, "given_columns", ()):
        return loaded.logpdf([14.0, 19.0], [3.0, 8.0]).tolist()
    return loaded.logpdf([3.0, 8.0]).tolist()


@pytest.mark.parametrize(
    "path", sorted(SAVED.glob("*/*.nc")), ids=lambda path: f"{path.parent.name}-{path.stem}"
)
def test_an_old_file_gives_its_old_answers(path):
    loaded, expected = unmix.load(path), json.loads(path.with_name("answers.json").read_text())
    np.testing.assert_allclose(answers(loaded), expected[path.stem], atol=1e-3)
    assert str(loaded.to_dict()["n"]) in loaded.summary()


def test_the_current_version_has_a_file_of_each_kind():
    assert {kind_of(unmix.load(path)) for path in SAVED.glob(f"version_{FORMAT_VERSION}/*.nc")} == set(KINDS)


def thinned(parts):
    posterior = {name: draws[:, :5] for name, draws in parts.posterior.items()}
    return replace(parts, posterior=posterior, members=tuple(map(thinned, parts.members)))


if __name__ == "__main__":
    folder = SAVED / f"version_{FORMAT_VERSION}"
    folder.mkdir(parents=True, exist_ok=True)
    record = folder / "answers.json"
    found = json.loads(record.read_text()) if record.exists() else {}
    for name in [name for name in MAKERS if name not in found]:
        small = type(result(name)).from_parts(thinned(result(name).to_parts()))
        small.save(folder / f"{name}.nc")
        found[name] = answers(small)
    record.write_text(json.dumps(found, indent=1) + "\n")
