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
from mechanobio.core.fingerprints import digest_of, digests_behind, source_of, users_tables
from mechanobio.core.input_files import files_in
from mechanobio.core.keys import Key, format_key, parse_key
from mechanobio.core.uncertain import Study
from mechanobio.studies.campaign.function_state import state_of
from mechanobio.studies.campaign.functions import Function
from mechanobio.studies.campaign.space import Space
from mechanobio.surrogates.arrays import Array

_OTHER_CODE = "other code in a law or a model, or other side files of a mesh"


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
        """In words, how a stored study with that description differs, or None if it does not."""

    def description_after(self, description: str, levels: Collection[str]) -> str:
        """The description to store once this subject has extended that study."""

    def run(self, point: Array, level: str, comm: MPI.Intracomm) -> xr.Dataset: ...

    def for_study(self, result: xr.Dataset) -> xr.Dataset:
        """The part of a result that a campaign holds in memory. The run's file has all of it."""


class CaseSubject:
    can_be_forked = False

    def __init__(self, case: Case) -> None:
        if not case.settings.uncertain:
            raise refusal(case.path, [(("uncertain",), "missing; a study needs a key to vary")])
        ignored = dict.fromkeys(("study", "optimise", *case.settings.ignored_by_runs))
        self._whole = case.with_values(ignored)
        self._case = self._whole.with_values({"uncertain": None})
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
        self.has_users_code = bool(users_tables(settings) or case.callback)
        self.is_stochastic = settings.is_stochastic
        behind = digests_behind(self._case.settings, self._case.to_toml(Path.cwd()))
        self._digests = [
            *(
                (file.digest(), f"another {file.path.name}")
                for file in files_in(self._case.settings)
            ),
            *((digest, _OTHER_CODE) for digest in behind),
        ]
        if case.callback:
            self._digests.append((digest_of([source_of(case.callback)]), "another callback"))
        self.description = self._described(self._whole.to_toml())

    @property
    def state(self) -> dict[str, str]:
        return state_of(self._case.callback) if self._case.callback else {}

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
        if len(recorded) > len(self._digests):
            return "a law or a callback that is no longer there"
        return "no callback" if self._case.callback and len(recorded) < len(self._digests) else None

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

    def for_study(self, result: xr.Dataset) -> xr.Dataset:
        return self._case.settings.for_study(result)

    def _described(self, toml: str) -> str:
        return "".join(f"# sha256 {digest}\n" for digest, _ in self._digests) + toml

    def _values(self, point: Array) -> dict[str, object]:
        values: dict[str, object] = {
            name: each.written(value)
            for (name, each), value in zip(self.space.inputs.items(), point, strict=True)
        }
        if self.is_stochastic and (seed := getattr(self._case.settings, "seed", None)) is not None:
            # In single precision, which another processor's last digit will hardly change.
            entropy = [seed, *point.astype(np.float32).view(np.uint32).tolist()]
            values["seed"] = np.random.SeedSequence(entropy).generate_state(1).item()
        return values


def subject_of(model: Case | Function) -> Subject:
    return model if isinstance(model, Function) else CaseSubject(model)


def _differences(one: Any, other: Any, key: Key = ()) -> Iterator[Key]:
    """The keys at which two tables differ."""
    if type(one) is type(other) and isinstance(one, BaseModel | dict):
        one, other = dict(one), dict(other)
        for name in one | other:
            yield from _differences(one.get(name), other.get(name), (*key, name))
    elif one != other:
        yield key
