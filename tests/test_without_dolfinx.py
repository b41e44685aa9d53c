"""What pip alone installs: the models that need no more run, and the others say what they lack."""

from tests.support import python

SCRIPT = """
import sys
sys.modules.update(dict.fromkeys(["basix", "dolfinx", "ffcx", "gmsh", "petsc4py", "ufl"]))
from pathlib import Path
import mechanobio as mb
from mechanobio.models import template

for model, values in [
    ("tissue-expansion", {}),
    ("tissue-growth", {}),
    ("impedance", {}),
    ("degradation", {}),
    ("tumour", {"output.times": ["0.1 day"]}),
    ("fuzzy", {}),
]:
    Path("case.toml").write_text(template(model))
    try:
        outcome = mb.load("case.toml", values).run("coarse").attrs["status"]
    except mb.InputError as error:
        outcome = str(error).split(",")[0]
    print(model, outcome)
"""


def test_each_model_runs_or_names_what_it_lacks(tmp_path):
    finished = python("-c", SCRIPT, cwd=tmp_path)
    assert finished.stdout.splitlines() == [
        "tissue-expansion case.toml: this case needs DOLFINx",
        "tissue-growth case.toml: this case needs DOLFINx",
        "impedance case.toml: this case needs Gmsh",
        "degradation case.toml: this case needs PETSc",
        "tumour complete",
        "fuzzy complete",
    ], finished.stderr
