import mechanobio as mb
from tests.support import ROOT

BAR = ROOT / "solvers" / "impedance" / "bar.toml"
THORAX = BAR.with_name("thorax.toml")
OMEGA_EPSILON = 2 * 3.141592653589793 * 100e3 * 8.8541878128e-12
BLOOD, HEART = 0.7029 + 5120j * OMEGA_EPSILON, 0.2151 + 9846j * OMEGA_EPSILON
PADS = {
    "a": {"angle": "0 deg", "span": ["240 mm", "260 mm"]},
    "b": {"angle": "100 deg", "span": ["40 mm", "60 mm"], "width": "50 mm"},
    "c": {"angle": "-90 deg", "span": ["140 mm", "160 mm"]},
    "band": {"span": ["10 mm", "20 mm"]},
}


def changes(values):
    return {key.replace("__", "."): value for key, value in values.items()}


def bar_case(mesh=None, **values):
    """Blood and heart between the electrodes top and bottom. In a key, __ stands for a dot."""
    return mb.load(BAR, ({"body.mesh.file": mesh} if mesh else {}) | changes(values))


def thorax_case(size="60 mm", **values):
    return mb.load(THORAX, {"levels.only.size": size} | changes(values))


def impedance(case, level=None):
    result = case.run(level)
    return (result["resistance"] + 1j * result["reactance"]).values
