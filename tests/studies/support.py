from functools import cache

import numpy as np
import xarray as xr

import mechanobio as mb

TIMES = xr.DataArray([1.0, 2.0, 3.0, 4.0], dims="time", attrs={"units": "day"})
UNCERTAIN = {
    "height": {"uniform": ["1 mm", "0.2 cm"]},
    "rate": {"lognormal": [0.3, 0.4]},
    "idle": {"normal": [0, 1]},
}


def decay(height, rate, idle, level):
    """The coarse level takes four Euler steps where the fine one is exact."""
    fraction = (
        np.exp(-rate * TIMES.values) if level == "fine" else (1 + rate * TIMES.values / 4) ** -4
    )
    return xr.DataArray(height * fraction, {"time": TIMES}, name="size", attrs={"units": "mm"})


DECAY = mb.Function(decay, UNCERTAIN, levels=["coarse", "fine"])


@cache
def decay_runs():
    return mb.sample(DECAY, {"coarse": 40, "fine": 12}, validation_runs=15)


@cache
def decay_emulator():
    return mb.fit(decay_runs(), "size", method="linear")
