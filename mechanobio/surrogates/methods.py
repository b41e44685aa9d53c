"""The methods. Each gives a level its structure, and says how to treat the hyperparameters."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, ClassVar, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt

from mechanobio.core.errors import InputError
from mechanobio.surrogates.arrays import Array
from mechanobio.surrogates.kernels import Kernel, Term
from mechanobio.surrogates.level_data import LevelData
from mechanobio.surrogates.profiles import Profile
from mechanobio.surrogates.selection import Candidate
from mechanobio.surrogates.structure import HyperparameterNodes, Link, Structure, TrainingData
from mechanobio.surrogates.warping import PLAIN, Warp

_NUGGET_FOR_EACH_RUN = 3e-14  # a hundred times the rounding in a Cholesky factorisation


@dataclass(frozen=True)
class Task:
    """One level to fit, for one group of outputs."""

    level: int
    level_data: LevelData
    noisy: bool | None
    """None leaves it to the method."""
    random: np.random.Generator
    noise_is_known: bool = True
    """From the user or from repeated runs. If not, what looks like noise may be detail."""
    warp: Warp = PLAIN

    @cached_property
    def runs(self) -> TrainingData:
        """Those that hyperparameters are fitted to, which no censored run is among."""
        rows, columns = self.uncensored
        return (
            replace(self.level_data.under(self.warp), censored=None)
            .of_rows(rows)
            .of_outputs(columns)
        )

    @cached_property
    def uncensored(self) -> tuple[Array, Array]:
        """Rows and columns. Of a group's outputs, the one with the median count decides."""
        censored = self.level_data.censored(self.warp)
        rows = ~censored[:, np.argsort(censored.sum(axis=0))[censored.shape[1] // 2]]
        return np.flatnonzero(rows), np.flatnonzero(~censored[rows].any(axis=0))

    @property
    def is_alone(self) -> bool:
        """Whether it is of one output, and not of a group."""
        return self.level_data.runs.y.shape[1] == 1

    @property
    def inputs(self) -> tuple[int, ...]:
        return tuple(range(self.runs.x.shape[1]))

    @property
    def with_below(self) -> tuple[int, ...]:
        return (*self.inputs, len(self.inputs))

    @property
    def link(self) -> Link:
        return "none" if self.runs.below is None else "scaled"

    def kernel(self, *terms: Term, warped: bool = False, tilted: bool = False) -> Kernel:
        nugget = _NUGGET_FOR_EACH_RUN * len(self.runs.x)
        kernel = Kernel(len(self.inputs), terms, nugget, warped, tilted, bool(self.noisy))
        return (
            replace(kernel, noise_is="either") if self.noisy and not self.noise_is_known else kernel
        )

    def candidates(self, structures: Sequence[Structure]) -> list[Candidate]:
        return [Candidate(each, self.runs, self.random) for each in self.usable(structures)]

    def usable(self, structures: Sequence[Structure], spare_runs: int = 2) -> list[Structure]:
        """Those that the runs can determine. Raises if there is none."""
        faults = [structure.fault(self.runs.x, spare_runs) for structure in structures]
        if all(faults):
            simplest = int(np.argmin([structure.coefficients for structure in structures]))
            raise InputError(f"level {self.level}: {faults[simplest]}")
        return [structure for structure, fault in zip(structures, faults, strict=True) if not fault]


class Method(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    groups_outputs: ClassVar[bool] = True
    """Whether many outputs may share hyperparameters."""

    @abstractmethod
    def choose(self, task: Task) -> list[HyperparameterNodes]: ...


class _MostProbable(Method):
    """One structure, at the mode of its hyperparameters' posterior."""

    @abstractmethod
    def structure(self, task: Task) -> Structure: ...

    def choose(self, task: Task) -> list[HyperparameterNodes]:
        (structure,) = task.usable([self.structure(task)])
        return [Candidate(structure, task.runs, task.random, starts=3).at_mode]


class Linear(_MostProbable):
    """The linear autoregressive model, at its most probable length scales."""

    name: Literal["linear"] = "linear"
    degree: NonNegativeInt = 0
    kernel: Profile = "rbf"

    def structure(self, task: Task) -> Structure:
        # The errors of a predicted level below are on a shorter scale than the true correction.
        terms = [Term(self.kernel, task.inputs)] * (1 if task.runs.nested else 2)
        return Structure(task.kernel(*terms), task.link, self.degree)


class Kriging(Linear):
    """Universal kriging of the finest level alone."""

    name: Literal["kriging"] = "kriging"  # type: ignore[assignment]
    degree: NonNegativeInt = 1
    kernel: Profile = "matern52"


class Nonlinear(_MostProbable):
    """The skin-growth paper's model: k(x, x') k(f, f') + k(x, x'), where f is the level below."""

    groups_outputs = False  # its matrix depends on the output

    name: Literal["nonlinear"] = "nonlinear"
    draws: Annotated[int, Field(ge=2, le=100_000)] | None = None
    """Predict by Monte Carlo with this many, in place of moment matching."""

    def structure(self, task: Task) -> Structure:
        coupled = [] if task.runs.below is None else [Term("rbf", task.with_below)]
        return Structure(task.kernel(*coupled, Term("rbf", task.inputs)))


class Emukit(BaseModel):
    """Emukit's own model on GPy, with squared-exponential kernels at their maximum likelihood."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    restarts: Annotated[int, Field(ge=1, le=1000)] = 3
    components: Annotated[int, Field(ge=1, le=1000)] = 8
    """So many outputs get a model each. More are reduced to as many principal components."""


class EmukitLinear(Emukit):
    name: Literal["emukit-linear"] = "emukit-linear"


class EmukitNonlinear(Emukit):
    name: Literal["emukit-nonlinear"] = "emukit-nonlinear"
