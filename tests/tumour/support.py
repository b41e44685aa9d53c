import mechanobio as mb
from tests.support import ROOT

IMMUNE = ROOT / "solvers" / "tumour" / "immune.toml"
CHIP = IMMUNE.with_name("chip.toml")


def case_of(path=IMMUNE, **values):
    """In a key, __ stands for a dot."""
    changes = {key.replace("__", "."): value for key, value in values.items()}
    return mb.load(path, {"uncertain": None, "study": None} | changes)


def replicates(case, count):
    return [case.with_values({"seed": seed}).run() for seed in range(count)]
