import mechanobio as mb
from tests.support import ROOT

SCREW = ROOT / "solvers" / "degradation" / "screw.toml"
SPHERE = {"shape": "sphere", "diameter": "0.6 mm"}
DISC = {"shape": "disc", "diameter": "1 mm"}
ACTIVATION = {"law": "activation", "current_density": "0.5 A/m^2", "horizon": "60 um"}


def case_of(implant=SPHERE, spacing="30 um", **values):
    """The screw's case with another implant, on one level. In a key, __ stands for a dot."""
    defaults = {
        "uncertain": None,
        "study": None,
        "implant": implant,
        "levels": {"only": {"spacing": spacing}},
    }
    changes = {key.replace("__", "."): value for key, value in values.items()}
    return mb.load(SCREW, defaults | changes)


def days(*times):
    return [f"{time} day" for time in times]
