"""What a study can sample: a case of any model, or a user's own function."""

import re
import tomllib
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import tomli_w
import xarray as xr
from mpi4py import MPI
from pydantic import BaseModel

from mechanobio.core.bounds import OutputBounds
from mechanobio.core.case import Case, refusal
from mechanobio.core.errors import InputError
from mechanobio.core.fingerprints import digests_behind, users_tables
from mechanobio.core.input_files import files_in
from mechanobio.core.keys import Key, format_key, parse_key
from mechanobio.core.model import ImagedModel
from mechanobio.core.uncertain import Study
from mechanobio.studies.functions import Function
from mechanobio.studies.space import Space
from mechanobio.surrogates.arrays import Array


class Subject(Protocol):
    name: str
    space: Space
    levels: list[str]
    """Cheapest first."""
    study: Study
    bounds: Mapping[str, OutputBounds]
    description: str
    """Kept in a store, so that it can tell whose runs it holds."""
    has_users_code: bool
    """Which may depend on things that the description does not show."""
    can_be_forked: bool
    """A case cannot: a child that called MPI would take its parent's messages."""
    is_stochastic: bool

    @property
    def state(self) -> dict[str, str]:
        """Digests of further values that it refers to, by name. A change may do no harm."""

    def difference_from(self, description: str, levels: Collection[str]) -> str | None:
        """What a study with that description, and runs on those levels, was made with."""

    def description_after(self, description: str, levels: Collection[str]) -> str:
        """What that study then keeps."""

    def run(self, point: Array, level: str, comm: MPI.Intracomm) -> xr.Dataset: ...

    def worth_keeping(self, result: xr.Dataset) -> xr.Dataset:
        """What a campaign holds in memory. The run's file has all of it."""


class CaseSubject:
    can_be_forked = False

    def __init__(self, case: Case) -> None:
        if not case.settings.uncertain:
            raise refusal(case.path, [(("uncertain",), "missing; a study needs a key to vary")])
        self._case = case.with_values({"uncertain": None, "study": None, "optimise": None})
        self._whole = case.with_values({"study": None, "optimise": None})
        settings = case.settings
        self.name = str(case.path)
        self.space = Space(
            {
                name: replace(each.in_numbers(), bare_unit=settings.bare_unit(parse_key(name)))
                for name, each in settings.uncertain.items()
            }
        )
        self.levels = case.levels
        self.study, self.bounds = settings.study, settings.bounds
        self.has_users_code, self.is_stochastic = (
            bool(users_tables(settings)),
            settings.is_stochastic,
        )
        self.state: dict[str, str] = {}
        behind = digests_behind(self._case.settings, self._case.to_toml(Path.cwd()))
        self._digests = [
            *(
                (file.digest(), f"another {file.path.name}")
                for file in files_in(self._case.settings)
            ),
            *((digest, "other code in a law, or other side files of a mesh") for digest in behind),
        ]
        self.description = self._described(self._whole.to_toml())

    def difference_from(self, description: str, levels: Collection[str]) -> str | None:
        """By meaning, so that other units, or keys that a later release adds, still match."""
        try:
            tables = dict.fromkeys(tomllib.loads(self.description)) | tomllib.loads(description)
            stored = self._whole.with_values(tables).settings
        except (InputError, tomllib.TOMLDecodeError):
            return "another case or function"
        keys = [
            format_key(key)
            for key in _differences(stored, self._whole.settings)
            if key[0] != "levels" or (key[1] in levels and key[1] in self.levels)
        ]
        if keys:
            return f"another case, which differs in {', '.join(keys)}"
        recorded = re.findall(r"^# sha256 (\w+)$", description, re.MULTILINE)
        for digest, (own, cause) in zip(recorded, self._digests, strict=False):
            if digest != own:
                return cause
        return "a law that is no longer there" if len(recorded) > len(self._digests) else None

    def is_described_by(self, description: str) -> bool:
        return not self.difference_from(description, self.levels)

    def description_after(self, description: str, levels: Collection[str]) -> str:
        """With the levels that have runs and that the case has dropped, should they return."""
        stored, own = tomllib.loads(description).get("levels", {}), tomllib.loads(self.description)
        dropped = {
            name: stored[name] for name in stored if name in levels and name not in self.levels
        }
        if not dropped:
            return self.description
        return self._described(tomli_w.dumps(own | {"levels": own.get("levels", {}) | dropped}))

    def run(self, point: Array, level: str, comm: MPI.Intracomm) -> xr.Dataset:
        return self._case.with_values(self._values(point)).run(level, comm=comm)

    def worth_keeping(self, result: xr.Dataset) -> xr.Dataset:
        return self._case.settings.migrated(result)

    def _described(self, toml: str) -> str:
        return "".join(f"# sha256 {digest}\n" for digest, _ in self._digests) + toml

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


def subject_of(model: Case | Function) -> Subject:
    if isinstance(model, Function):
        return model
    return ImagedSubject(model) if isinstance(model.settings, ImagedModel) else CaseSubject(model)


def _differences(one: Any, other: Any, key: Key = ()) -> Iterator[Key]:
    """The keys at which two tables differ."""
    if type(one) is type(other) and isinstance(one, BaseModel | dict):
        one, other = dict(one), dict(other)
        for name in one | other:
            yield from _differences(one.get(name), other.get(name), (*key, name))
    elif one != other:
        yield key
