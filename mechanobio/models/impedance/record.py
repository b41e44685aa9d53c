"""What a run returns."""

import numpy as np
import xarray as xr

from mechanobio.core.arrays import Array
from mechanobio.core.results import label
from mechanobio.models.impedance.conduction import Complex
from mechanobio.models.impedance.model import Impedance

_LABELS = {
    "time": ("s", "time"),
    "resistance": ("ohm", "resistance"),
    "reactance": ("ohm", "reactance"),
    "admittance": ("S", "magnitude of the admittance"),
    "voltage": ("mV", "amplitude of the voltage"),
    "impedance_change": ("ohm", "magnitude of the impedance, less its mean over the times"),
}


def dataset(case: Impedance, impedance: Complex) -> xr.Dataset:
    """`impedance` has a row for each instant, and a column for each measurement."""
    size: Array = np.abs(impedance)
    variables = {
        "resistance": impedance.real,
        "reactance": impedance.imag,
        "admittance": 1 / np.maximum(size, np.finfo(float).tiny),
        "voltage": case.electrodes.current * size,
        **({"impedance_change": size - size.mean(axis=0)} if case.heartbeat else {}),
    }
    result = xr.Dataset(
        {name: (("time", "measurement"), values) for name, values in variables.items()},
        coords={"time": case.times, "measurement": list(case.electrodes.measurements) or [""]},
    )
    absent = {"time": not case.heartbeat, "measurement": not case.electrodes.measurements}
    return label(result.squeeze([name for name in absent if absent[name]], drop=True), _LABELS)
