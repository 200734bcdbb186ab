"""Runs every timing benchmark in turn. A peer that is not given has its rows left out.

`--figure` says where to draw time against n.
"""

import argparse
import subprocess
import sys

PATHS_OF = {
    "populations": ["rscript"],
    "speed": ["nmix"],
    "scaling": ["rscript", "figure"],
    "hardware": [],
    "kernels": ["rscript"],
    "estimators": ["rscript", "nmix"],
    "dirichlet": ["rscript"],
    "columns": ["rscript", "julia", "bayesian-mixtures"],
    "predictors": ["rscript"],
    "populations_columns": [],
    "columns_speed": [],
    "density": [],
    "density_regression": [],
    "density_speed": [],
    "dating": [],
    "latent_classes": [],
    "outputs": [],
    "interfaces": [],
    "growth": [],
    "tables": [],
    "parallel": [],
}

parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
for peer in sorted({peer for peers in PATHS_OF.values() for peer in peers}):
    parser.add_argument(f"--{peer}", dest=peer, metavar="PATH")
paths = vars(parser.parse_args())
for name, peers in PATHS_OF.items():
    print(f"\n## {name}\n", flush=True)
    options = [f"--{peer}={paths[peer]}" for peer in peers if paths[peer]]
    subprocess.run([sys.executable, "-m", f"benchmarks.{name}", *options], check=True)
