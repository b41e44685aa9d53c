"""What a study can sample: a case of any model, or a user's own function."""

import inspect
import re
import tomllib
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import xarray as xr
from mpi4py import MPI

from mechanobio.core.case import Case, refusal
from mechanobio.core.errors import InputError
from mechanobio.core.fingerprints import digests_behind, source_of
from mechanobio.core.input_files import files_in
from mechanobio.core.model import ImagedModel
from mechanobio.core.uncertain import Study
from mechanobio.studies.space import Space, read_distribution
from mechanobio.surrogates.arrays import Array


class Subject(Protocol):
    name: str
    space: Space
    levels: list[str]
    """Cheapest first."""
    study: Study
    description: str
    """Kept in a store, so that it can tell whose runs it holds."""

    def is_described_by(self, description: str) -> bool: ...

    def run(self, point: Array, level: str, comm: MPI.Intracomm) -> xr.Dataset: ...

    def worth_keeping(self, result: xr.Dataset) -> xr.Dataset:
        """What a campaign holds in memory. The run's file has all of it."""


class CaseSubject:
    def __init__(self, case: Case) -> None:
        if not case.settings.uncertain:
            raise refusal(case.path, [(("uncertain",), "missing; a study needs a key to vary")])
        self._case = case.with_values({"uncertain": None, "study": None, "optimise": None})
        self._whole = case.with_values({"study": None, "optimise": None})
        self.name = str(case.path)
        self.space = Space(
            {name: each.in_numbers() for name, each in case.settings.uncertain.items()}
        )
        self.levels = case.levels
        self.study = case.settings.study
        self._digests = [
            *(file.digest() for file in files_in(self._case.settings)),
            *digests_behind(self._case.settings, self._case.to_toml(Path.cwd())),
        ]
        heading = "".join(f"# sha256 {digest}\n" for digest in self._digests)
        self.description = heading + self._whole.to_toml()

    def is_described_by(self, description: str) -> bool:
        """By meaning, so that other units, or keys that a later release adds, still match."""
        recorded = re.findall(r"^# sha256 (\w+)$", description, re.MULTILINE)
        if recorded != self._digests[: len(recorded)]:
            return False
        try:
            tables = dict.fromkeys(tomllib.loads(self.description)) | tomllib.loads(description)
            return self._whole.with_values(tables).settings == self._whole.settings
        except (InputError, tomllib.TOMLDecodeError):
            return False

    def run(self, point: Array, level: str, comm: MPI.Intracomm) -> xr.Dataset:
        return self._case.with_values(self._values(point)).run(level, comm=comm)

    def worth_keeping(self, result: xr.Dataset) -> xr.Dataset:
        return result

    def _values(self, point: Array) -> dict[str, object]:
        return {
            name: each.written(value)
            for (name, each), value in zip(self.space.inputs.items(), point, strict=True)
        }


class ImagedSubject(CaseSubject):
    """A stochastic case. Its `[target]` only says how to read a user's file, so no run has it."""

    def __init__(self, case: Case) -> None:
        super().__init__(case.with_values({"target": None}))
        assert isinstance(case.settings, ImagedModel)
        self._seed = case.settings.seed
        self._kept = {*case.settings.outputs, "image"}

    def worth_keeping(self, result: xr.Dataset) -> xr.Dataset:
        return result.drop_vars(set(result.data_vars) - self._kept)

    def _values(self, point: Array) -> dict[str, object]:
        # In single precision, which another processor's last digit will hardly change.
        entropy = [self._seed, *point.astype(np.float32).view(np.uint32).tolist()]
        seed = np.random.SeedSequence(entropy).generate_state(1).item()
        return super()._values(point) | {"seed": seed}


def subject_of(model: "Case | Function") -> Subject:
    if isinstance(model, Function):
        return model
    return ImagedSubject(model) if isinstance(model.settings, ImagedModel) else CaseSubject(model)


class Function:
    """A Python function as a model.

    It is called with a float for each `uncertain` input, by name, and with `level` too if there
    are several `levels`. It returns a number or an array, which is named "output", a dict of
    those, or xarray's labelled arrays.
    """

    def __init__(
        self,
        function: Callable[..., Any],
        uncertain: Mapping[str, object],
        levels: Sequence[str] = ("only",),
    ) -> None:
        self._function = function
        self.name = getattr(function, "__name__", type(function).__name__)
        self.space = Space(
            {name: read_distribution(name, table) for name, table in uncertain.items()}
        )
        self.levels = list(levels)
        self.study = Study()
        self.description = f"# function {self.name}\n{source_of(function)}"
        try:
            inspect.signature(function).bind(**self._arguments(np.zeros(len(self.space)), ""))
        except TypeError as error:
            raise InputError(
                f"{self.name} cannot be called with its inputs and levels: {error}"
            ) from None

    def is_described_by(self, description: str) -> bool:
        return description == self.description

    def run(self, point: Array, level: str, comm: MPI.Intracomm) -> xr.Dataset:
        result = self._function(**self._arguments(point, level))
        if isinstance(result, xr.Dataset):
            return result
        named = (
            result
            if isinstance(result, Mapping)
            else {getattr(result, "name", None) or "output": result}
        )
        return xr.Dataset({name: _labelled(name, values) for name, values in named.items()})

    def worth_keeping(self, result: xr.Dataset) -> xr.Dataset:
        return result

    def _arguments(self, point: Array, level: str) -> dict[str, object]:
        chosen = {"level": level} if len(self.levels) > 1 else {}
        return {**dict(zip(self.space.inputs, map(float, point), strict=True)), **chosen}


def _labelled(name: str, values: Any) -> xr.DataArray:
    if isinstance(values, xr.DataArray):
        return values
    return xr.DataArray(
        np.asarray(values, dtype=float), dims=[f"{name}_{axis}" for axis in range(np.ndim(values))]
    )
