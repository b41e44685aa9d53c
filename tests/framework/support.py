"""Models as a user would write them."""

import mechanobio as mb

DECAY = """
import numpy as np
import xarray as xr

import mechanobio as mb

DAYS = np.array([1.0, 2.0, 4.0])


class Decay(mb.Model):
    outputs = ("amount",)
    rate: mb.Rate

    def level_names(self):
        return ["coarse", "fine"]

    def solve(self, level, job):
        job.report(0.5, "decaying")
        steps = {"coarse": 8, "fine": 10**7}[level]
        amount = (1 + self.rate * DAYS / steps) ** -steps
        # MORE
        return xr.Dataset({"amount": ("time", amount, {"units": "1"})}, {"time": DAYS})
"""
CASE = """
model = "Decay_Model.py:Decay"
rate = "3.5 / week"
uncertain.rate = { uniform = ["0.2 / day", "0.8 / day"] }
study.runs = { coarse = 10, fine = 5 }
"""


def decay_case(folder, more="", source=DECAY):
    (folder / "Decay_Model.py").write_text(source.replace("# MORE", more))
    (folder / "case.toml").write_text(CASE)
    return folder / "case.toml"


def case_of(solve, **members):
    """Of a model with one level, no keys, and this function of the job."""
    methods = {"level_names": lambda _: ["only"], "solve": lambda _, _level, job: solve(job)}
    declared = {"outputs": ("u",), "__module__": __name__}
    return mb.Case(type("Own", (mb.Model,), declared | methods | members), {})
