"""Bioprinted bone from Python: the fewest cells that give 15 mm³ of mineral in three weeks.

./run python solvers/fuzzy/solve.py
"""

from pathlib import Path

import mechanobio as mb

best = mb.optimise(
    mb.load(Path(__file__).with_name("bone.toml")),
    minimise="inputs.density.value",
    vary={"inputs.period.value": [7, 21], "inputs.density.value": [0, 15]},
    constraints=[{"of": "mineral", "at_least": 15}],
)
period, density = best.inputs.values()
print(f"{density:.2f} million cells a mL give {best.result['mineral']:.2f} mm³ on day {period:.1f}")
