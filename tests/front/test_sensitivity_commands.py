import json

import pytest


def test_sensitivity(command):
    status, out, _ = command("sensitivity data.csv -c x --try poisson:0.5 --try poisson:40 --seed 1 --json")
    own, near, far = json.loads(out)["priors"]
    assert (status, own["k"], near["k"], far["p_k"]) == (0, 2, 2, None)
    assert near["p_k"]["2"] > own["p_k"]["2"]
    assert "(fitted)" in command("sensitivity data.csv -c x --ess 300")[1]


def test_power_path(command):
    status, out, _ = command("power-path data.csv -c x --power 1 --power 0.01 --ess 200 --seed 1 --json")
    assert (status, [(step["alpha"], step["k"]) for step in json.loads(out)["path"]][1]) == (0, (1, 2))
    assert "2 groups" in command("power-path data.csv -c x --ess 100 --seed 1")[1]


def test_a_dirichlet_process_and_a_prior_that_depends_on_n(command):
    process = json.loads(command("fit data.csv -c x --prior-k dp:ohn-lin --seed 1 --json")[1])
    finite = json.loads(
        command("fit data.csv -c x --prior-k ohn-lin:binomial,1,0.2,5 --sampler allocation --seed 1 --json")[
            1
        ]
    )
    assert process["k"] == finite["k"] == 2
    assert finite["settings"]["sampler"] == "allocation"


@pytest.mark.parametrize("name", ["sensitivity", "power-path"])
def test_a_fixed_k_is_refused(command, name):
    status, out, err = command(f"{name} data.csv -c x --k 2")
    assert (status, out) == (2, "")
    assert "Leave it out" in err
