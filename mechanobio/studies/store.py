"""A study's folder: its plan in `design.nc`, and a file for each run in `runs/`."""

from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

import xarray as xr

from mechanobio.core.errors import InputError
from mechanobio.core.results import read_stored, stored_attributes, write_stored
from mechanobio.studies.folders import writing
from mechanobio.studies.plan import Plan
from mechanobio.studies.space import Space
from mechanobio.studies.subjects import Subject

DESIGN = "design.nc"


class AnotherStudyError(InputError):
    """A store holds the runs of something else."""


class RunName(NamedTuple):
    level: str
    point: int


def clear(folder: Path) -> None:
    """Delete a store's runs and its plan, and nothing else that is in its folder."""
    with writing(folder):
        for file in (*folder.glob("runs/*.nc"), folder / DESIGN):
            file.unlink()


class Store:
    def __init__(self, folder: Path, subject: Subject, seed: int) -> None:
        self.folder = folder
        self._subject = subject
        self._seed = seed
        self._design = folder / DESIGN

    def open(self) -> Plan:
        """The plan so far. Refuses a store that holds the runs of anything else."""
        if not self._design.exists():
            if any(self.folder.glob("runs/*.nc")):
                raise InputError(f"{self.folder}: has runs but no design.nc; choose another folder")
            try:
                (self.folder / "runs").mkdir(parents=True, exist_ok=True)
            except OSError as error:
                raise InputError(f"{self.folder}: cannot be written: {error.strerror}") from None
            return Plan()
        stored, subject = read_stored(self._design).attrs, self._subject
        differences = {
            "another case, file or function": not subject.is_described_by(
                stored.get("subject", "")
            ),
            "other uncertain inputs": not subject.space.is_like(
                Space.from_json(stored.get("space", "{}"))
            ),
            f"seed {stored.get('seed')}": stored.get("seed") != self._seed,
        }
        for difference, found in differences.items():
            if found:
                raise AnotherStudyError(
                    f"{self.folder}: holds a study made with {difference}; choose another folder"
                )
        (self.folder / "runs").mkdir(exist_ok=True)
        return Plan.model_validate_json(stored["plan"])

    def save(self, plan: Plan) -> None:
        attributes = {
            "subject": self._subject.description,
            "space": self._subject.space.to_json(),
            "seed": self._seed,
            "plan": plan.model_dump_json(),
        }
        with writing(self.folder):
            write_stored(xr.Dataset(attrs=stored_attributes() | attributes), self._design)

    def file(self, name: RunName) -> Path:
        return self.folder / "runs" / f"{quote(name.level, safe='')}-{name.point:05}.nc"
