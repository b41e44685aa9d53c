"""The default tissues: four-term Cole-Cole fits, for 10 Hz to 100 GHz.

From S. Gabriel, R. W. Lau and C. Gabriel, Physics in Medicine and Biology 41 (1996) 2271.
"""

from math import pi
from typing import NamedTuple

from scipy.constants import epsilon_0

FREQUENCIES = (10, 100e9)  # Hz


class _Fit(NamedTuple):
    optical_permittivity: float
    ionic_conductivity: float
    dispersions: list[tuple[float, float, float]]
    """Each one's step in permittivity, time constant in s, and broadening."""


# fmt: off
_FITS = {
    "blood": _Fit(4, 0.7, [(56, 8.377e-12, 0.1), (5200, 132.629e-9, 0.1)]),
    "muscle": _Fit(4, 0.2, [(50, 7.234e-12, 0.1), (7000, 353.678e-9, 0.1),
                            (1.2e6, 318.310e-6, 0.1), (2.5e7, 2.274e-3, 0)]),
    "heart": _Fit(4, 0.05, [(50, 7.958e-12, 0.1), (1200, 159.155e-9, 0.05),
                            (4.5e5, 72.343e-6, 0.22), (2.5e7, 4.547e-3, 0)]),
    "lung": _Fit(2.5, 0.03, [(18, 7.958e-12, 0.1), (500, 63.662e-9, 0.1),
                             (2.5e5, 159.155e-6, 0.2), (4e7, 7.958e-3, 0)]),
    "fat": _Fit(2.5, 0.01, [(3, 7.958e-12, 0.2), (15, 15.915e-9, 0.1),
                            (3.3e4, 159.155e-6, 0.05), (1e7, 7.958e-3, 0.01)]),
    "cortical-bone": _Fit(2.5, 0.02, [(10, 13.263e-12, 0.2), (180, 79.577e-9, 0.2),
                                      (5e3, 159.155e-6, 0.2), (1e5, 15.915e-3, 0)]),
    "cancellous-bone": _Fit(2.5, 0.07, [(18, 13.263e-12, 0.22), (300, 79.577e-9, 0.25),
                                        (2e4, 159.155e-6, 0.2), (2e7, 15.915e-3, 0)]),
}
# fmt: on
DEFAULT_TISSUES = tuple(_FITS)


def susceptance(relative_permittivity: float, frequency: float) -> float:
    """In S/m: the imaginary part of the admittivity."""
    return 2 * pi * frequency * epsilon_0 * relative_permittivity


def default_admittivity(tissue: str, frequency: float) -> complex:
    """In S/m."""
    fit = _FITS[tissue]
    permittivity = fit.optical_permittivity + sum(
        step / (1 + (2j * pi * frequency * time) ** (1 - broadening))
        for step, time, broadening in fit.dispersions
    )
    return fit.ionic_conductivity + 1j * susceptance(1, frequency) * permittivity
