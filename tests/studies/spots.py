"""An imaged model that answers at once, and whose posterior is known in closed form."""

from pathlib import Path

import numpy as np
import xarray as xr

import mechanobio as mb

SIDE = 12


class Target(mb.Table):
    note: str = ""


class Spots(mb.Model):
    """Each pixel is lit with probability `density`. None is, for a `fate` under 0.1."""

    outputs = ("lit",)
    is_stochastic = True
    ignored_by_runs = ("target",)

    seed: int = 0
    density: float = 0.3
    fate: float = 1.0
    idle: float = 0.0
    target: Target = Target()

    def level_names(self):
        return ["coarse"]

    def for_study(self, result):
        return result[["image", "lit"]]

    def solve(self, level, job):
        lit = self.draw()
        return xr.Dataset({"image": lit, "lit": lit.sum(), "cells": ("cell", np.zeros(3))})

    def draw(self):
        lit = np.random.default_rng(self.seed).random((SIDE, SIDE)) < self.density
        planes = np.array([lit & (self.fate >= 0.1), np.zeros_like(lit)], np.float32)
        return xr.DataArray(planes, {"channel": ["lit", "never"]}, ("channel", "row", "column"))

    def observe(self, path):
        return self.draw().assign_attrs(notes=self.target.note)


UNCERTAIN = {name: {"uniform": [0, 1]} for name in ("density", "fate", "idle")}
CASE = mb.Case(Spots, {"model": "spots", "uncertain": UNCERTAIN}, Path("spots.toml"))
