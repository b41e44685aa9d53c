"""A study's folder: its plan in `design.nc`, and a file for each run in `runs/`."""

import hashlib
import json
import os
import shutil
from functools import cached_property
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

import numpy as np
import xarray as xr

from mechanobio.core.errors import InputError
from mechanobio.core.files import remove_drafts, write_whole, writing
from mechanobio.core.interrupts import interruptible
from mechanobio.core.locks import WriterLock
from mechanobio.core.results import (
    read_if_whole,
    read_stored,
    set_aside,
    stored_attributes,
    write_stored,
)
from mechanobio.studies.campaign.plan import Plan
from mechanobio.studies.campaign.space import Space
from mechanobio.studies.campaign.subjects import Subject
from mechanobio.surrogates.arrays import Array

DESIGN = "design.nc"


class AnotherStudyError(InputError):
    """A store holds the runs of something else."""


class RunName(NamedTuple):
    level: str
    point: int


class Design(NamedTuple):
    """What a store was opened with."""

    plan: Plan
    description: str
    token: str
    """Each of its runs bears it."""
    changed: list[str]
    """The names of values that its function refers to, and that were others before."""


def clear(folder: Path) -> None:
    """Delete a store's runs and its plan, and nothing else that is in its folder."""
    with writing(folder):
        for file in (*folder.glob("runs/*.nc"), folder / DESIGN):
            file.unlink(missing_ok=True)


def replace(folder: Path, by: Path) -> None:
    """One store with another. Files of the user's own in the first stay."""
    with writing(folder), interruptible(deferred=True):
        clear(folder)
        (folder / "runs").mkdir(exist_ok=True)
        for file in (*by.glob("runs/*.nc"), by / DESIGN):
            # A copy, so that the other store is whole for as long as this one is not.
            write_whole(file.read_bytes(), folder / file.relative_to(by))
        shutil.rmtree(by)


class Store:
    """Rank 0 alone opens, saves and closes it. Any rank reads and writes runs."""

    def __init__(self, folder: Path, subject: Subject, seed: int) -> None:
        self.folder = folder
        self._subject = subject
        self._seed = seed
        self._state = subject.state
        self._lock: WriterLock | None = None

    def open(self) -> Design:
        """Refuses a store that is in use, or holds the runs of anything else."""
        try:
            (self.folder / "runs").mkdir(parents=True, exist_ok=True)
            self._lock = WriterLock(self.folder / f".{DESIGN}.lock")
            remove_drafts(self.folder / "runs")
            remove_drafts(self.folder, DESIGN)
        except OSError as error:
            if os.access(self.folder, os.W_OK) or not (self.folder / DESIGN).exists():
                raise InputError(f"{self.folder}: cannot be written: {error.strerror}") from None
        subject = self._subject
        if not (self.folder / DESIGN).exists():
            if any(self.folder.glob("runs/*.nc")):
                raise InputError(f"{self.folder}: has runs but no {DESIGN}; choose another folder")
            return Design(Plan(), subject.description, self._token(subject.description), [])

        stored = read_stored(self.folder / DESIGN).attrs
        plan, description = Plan.model_validate_json(stored["plan"]), stored["subject"]
        levels = {name.level for name in self.stored_runs(plan)}
        if difference := subject.difference_from(description, levels):
            raise self.refusal(difference)
        if not subject.space.is_like(space := Space.from_json(stored["space"])):
            inputs = "; ".join(f"{name} {each}" for name, each in space.inputs.items())
            raise self.refusal(f"other uncertain inputs, which were in this order: {inputs}")
        if stored["seed"] != self._seed:
            raise self.refusal(f"seed {stored['seed']}")
        state = json.loads(stored.get("state", "{}"))
        return Design(
            plan,
            subject.description_after(description, levels),
            stored.get("token", self._token(description)),
            [name for name, digest in self._state.items() if state.get(name, digest) != digest],
        )

    def close(self) -> None:
        if self._lock:
            self._lock.release()

    def refusal(self, difference: str) -> AnotherStudyError:
        return AnotherStudyError(
            f"{self.folder}: holds a study made with {difference}; choose another folder"
        )

    def save(self, design: Design) -> None:
        if self._lock:  # a read-only store has none
            self._lock.confirm()
        # Ignore variables that the function itself changes, such as a count of its calls.
        self._state = dict(sorted(self._state.items() & self._subject.state.items()))
        attributes = {
            "subject": design.description,
            "state": json.dumps(self._state),
            "token": design.token,
            "space": self._subject.space.to_json(),
            "seed": self._seed,
            "plan": design.plan.model_dump_json(),
        }
        with writing(self.folder):
            write_stored(xr.Dataset(attrs=stored_attributes() | attributes), self.folder / DESIGN)

    def stored_runs(self, plan: Plan) -> list[RunName]:
        files = {file.name for file in (self.folder / "runs").iterdir()}
        return [
            name
            for level in {*plan.planned, *plan.chosen, *self._subject.levels}
            for point in range(len(plan.quantiles))
            if self._file_name(name := RunName(level, point)) in files
        ]

    def read(self, name: RunName, inputs: Array, token: str) -> xr.Dataset | None:
        """A file that is damaged, or is not this run of this study, is set aside."""
        result = read_if_whole(self.file(name))
        if result is None:
            return None
        recorded = np.atleast_1d(result.attrs.get("inputs", ()))
        belongs = (
            result.attrs.get("study", token) == token  # runs had none up to 0.3.0
            and result.attrs.get("level") == name.level
            and recorded.shape == inputs.shape
            and np.allclose(recorded, inputs, rtol=1e-9, atol=1e-12 * self._widths)
        )
        if not belongs:
            set_aside(self.file(name))
        return result if belongs else None

    def file(self, name: RunName) -> Path:
        return self.folder / "runs" / self._file_name(name)

    @cached_property
    def _widths(self) -> Array:
        inputs = self._subject.space.inputs.values()
        return np.array([np.ptp(each.at_score(np.array([-1.0, 1.0]))) for each in inputs])

    def _file_name(self, name: RunName) -> str:
        return f"{quote(name.level, safe='')}-{name.point:05}.nc"

    def _token(self, description: str) -> str:
        whole = repr((description, self._state, self._subject.space.to_json(), self._seed))
        return hashlib.sha256(whole.encode()).hexdigest()[:16]
