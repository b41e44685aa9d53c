"""A tumour from Python: ten days with and without a drug that blocks PD-L1, five times each.

./run python solvers/tumour/solve.py
"""

from pathlib import Path

import numpy as np

import mechanobio as mb

case = mb.load(Path(__file__).with_name("immune.toml"), {"pdl1.increment": 1e-3})

for treatment, maximum in {"untreated": 0.1, "with PD-L1 blocked": 0}.items():
    runs = [case.with_values({"pdl1.maximum": maximum, "seed": seed}).run() for seed in range(5)]
    counts = [run["count"].sel(time=10, cell_type="tumour") for run in runs]
    print(f"{treatment}: {np.mean(counts):.0f} ± {np.std(counts, ddof=1):.0f} tumour cells")
