"""Multi-fidelity Gaussian-process surrogates: arrays in, arrays out, and no physics."""

from collections.abc import Sequence
from os import PathLike
from typing import get_args

from numpy.typing import ArrayLike

from mechanobio.core.bounds import OutputBounds
from mechanobio.core.errors import InputError, suggest
from mechanobio.core.text import plain_word
from mechanobio.surrogates import storage
from mechanobio.surrogates.auto import Auto
from mechanobio.surrogates.bayesian import Bayesian
from mechanobio.surrogates.data import Data
from mechanobio.surrogates.emukit_fit import EmukitFit
from mechanobio.surrogates.emukit_interfaces import AcrossLevels, FinestImprovement
from mechanobio.surrogates.fitting import AnyMethod, Fit, Recipe
from mechanobio.surrogates.methods import (
    Emukit,
    EmukitLinear,
    EmukitNonlinear,
    Kriging,
    Linear,
    Nonlinear,
)
from mechanobio.surrogates.surrogate import ExtrapolationWarning, Surrogate

__all__ = [
    "AcrossLevels",
    "Auto",
    "Bayesian",
    "EmukitLinear",
    "EmukitNonlinear",
    "ExtrapolationWarning",
    "FinestImprovement",
    "Kriging",
    "Linear",
    "Nonlinear",
    "Surrogate",
    "fit",
    "load",
]

_METHODS: dict[str, AnyMethod] = {kind().name: kind() for kind in get_args(AnyMethod.__value__)}


def fit(
    inputs: Sequence[ArrayLike],
    outputs: Sequence[ArrayLike],
    seed: int = 0,
    *,
    method: str | AnyMethod = "auto",
    noise: bool | Sequence[bool | None] | None = None,
    bounds: ArrayLike | None = None,
    output_bounds: OutputBounds = (None, None),
) -> Surrogate:
    """Fit a surrogate to an array of `inputs` and one of `outputs` for each level, cheapest first.

    Both have a row for each run, and a run's outputs may have any shape. `noise` says whether all
    levels, or each, are noisy; with None, the default method finds out. `bounds` has the low and
    high end of each input, and is by default the range of the runs. Predictions and draws keep
    within `output_bounds`.
    """
    if isinstance(method, str):
        if (name := str(plain_word(method))) not in _METHODS:
            raise InputError(f"there is no method {method!r}; {suggest(method, _METHODS)}")
        method = _METHODS[name]
    data = Data(inputs, outputs, bounds, output_bounds)
    by_level = list(noise) if isinstance(noise, Sequence) else [noise] * len(data.levels)
    if len(by_level) != len(data.levels) or any(
        each not in (True, False, None) for each in by_level
    ):
        raise InputError(
            "noise should be True, False or None, or a list of those with one for each level"
        )
    kind = EmukitFit if isinstance(method, Emukit) else Fit
    return Surrogate(kind.of(data, Recipe(method=method, noise=by_level, seed=seed)))


def load(path: str | PathLike[str]) -> Surrogate:
    """Read a surrogate that `Surrogate.save` wrote."""
    return Surrogate(storage.read(path))
