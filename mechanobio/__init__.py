"""Simulate living tissue and implants, and say how sure the answer is.

>>> import mechanobio as mb
>>> result = mb.load("expansion.toml").run(level="coarse")  # doctest: +SKIP
"""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.4.0"

if TYPE_CHECKING:
    from mechanobio.core.case import Case
    from mechanobio.core.errors import ComputationError, InputError
    from mechanobio.core.results import open_result
    from mechanobio.core.units import Number, Rate, Stress, Unit
    from mechanobio.mechanics.energies import StrainEnergy
    from mechanobio.mechanics.growth_laws import GrowthLaw
    from mechanobio.models.loading import load
    from mechanobio.studies.campaign import FailedRunsWarning, sample
    from mechanobio.studies.emulator import fit, open_surrogate
    from mechanobio.studies.functions import Function
    from mechanobio.studies.images.calibrator import image_calibrator
    from mechanobio.studies.images.training import Training
    from mechanobio.studies.learning import learn
    from mechanobio.studies.optimisation import optimise
    from mechanobio.studies.sequential import sample_sequentially

__all__ = [
    "Case",
    "ComputationError",
    "FailedRunsWarning",
    "Function",
    "GrowthLaw",
    "InputError",
    "Number",
    "Rate",
    "StrainEnergy",
    "Stress",
    "Training",
    "Unit",
    "fit",
    "image_calibrator",
    "learn",
    "load",
    "open_result",
    "open_surrogate",
    "optimise",
    "sample",
    "sample_sequentially",
]

# Each name is imported on first use, so that `import mechanobio` loads no heavy library.
_HOMES = {
    "Case": "core.case",
    "ComputationError": "core.errors",
    "FailedRunsWarning": "studies.campaign",
    "Function": "studies.functions",
    "GrowthLaw": "mechanics.growth_laws",
    "InputError": "core.errors",
    "Number": "core.units",
    "Rate": "core.units",
    "StrainEnergy": "mechanics.energies",
    "Stress": "core.units",
    "Training": "studies.images.training",
    "Unit": "core.units",
    "fit": "studies.emulator",
    "image_calibrator": "studies.images.calibrator",
    "learn": "studies.learning",
    "load": "models.loading",
    "open_result": "core.results",
    "open_surrogate": "studies.emulator",
    "optimise": "studies.optimisation",
    "sample": "studies.campaign",
    "sample_sequentially": "studies.sequential",
}


def __getattr__(name: str) -> object:
    if name == "surrogates":
        return import_module(f"{__name__}.surrogates")
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
