"""A study's images in one file, so that a calibration does not have to open every run."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np
import xarray as xr
from mpi4py import MPI

from mechanobio import __version__
from mechanobio.core.case import Case
from mechanobio.core.errors import ComputationError
from mechanobio.core.files import write_whole, writing
from mechanobio.core.parallel import on_root
from mechanobio.core.results import read_if_whole, read_stored, stored_attributes, write_stored
from mechanobio.studies.campaign.sampling import Campaign
from mechanobio.studies.campaign.space import Space
from mechanobio.studies.campaign.subjects import CaseSubject
from mechanobio.surrogates.arrays import Array

IMAGES, STUDIED_CASE = "images.nc", "studied.toml"
_CHECKING_SHARE, _MOST_CHECKING = 0.15, 1000


@runtime_checkable
class ImagedModel(Protocol):
    """A stochastic model whose result has `image(channel, row, column)`."""

    def observe(self, path: Path) -> xr.DataArray:
        """A user's file as such an image. Raises `InputError`.

        The attribute `notes` has a line for each thing that the user should know of the reading.
        """


class Rows(NamedTuple):
    training: Array
    checking: Array
    """No network sees these. They set the limit of novelty, and measure the coverage."""
    validation: Array
    """Nothing depends on these."""


@dataclass(frozen=True)
class Library:
    """The finest level's runs from the prior. Those of sequential design would bias a posterior."""

    folder: Path
    runs: xr.Dataset
    """Their `image` and `score`, and whether each is for `validation`, by its point in the plan."""

    @classmethod
    def gather(cls, campaign: Campaign, case: Case, folder: Path) -> "Library":
        """From the campaign's runs. It is stored in `folder`, with the case."""
        results = campaign.results(campaign.levels[-1], _wanted(campaign))
        if not results:
            raise ComputationError(f"{folder}: no run finished")
        points, images = list(results), [result["image"] for result in results.values()]
        variables = {
            "image": (("run", *images[0].dims), np.stack([image.values for image in images])),
            "score": (("run", "input"), campaign.plan.scores(points)),
            "validation": ("run", np.isin(points, campaign.plan.validation)),
        }
        attributes = {
            "subject": campaign.subject.description,
            "space": campaign.subject.space.to_json(),
            "level": campaign.levels[-1],
            "seed": campaign.study.seed,
        }
        coordinates = {"run": points, "channel": images[0]["channel"].values}
        runs = xr.Dataset(variables, coordinates, stored_attributes() | attributes)

        def save() -> None:
            with writing(folder):
                write_stored(runs, folder / IMAGES)
                write_whole(case.to_toml().encode(), folder / STUDIED_CASE)

        on_root(campaign.comm, save)
        return cls(folder, runs)

    @classmethod
    def open(cls, folder: Path) -> "Library":
        return cls(folder, read_stored(folder / IMAGES))

    def is_that_of(self, campaign: Campaign) -> bool:
        return (
            isinstance(campaign.subject, CaseSubject)
            and campaign.subject.is_described_by(self.runs.attrs["subject"])
            and self.runs.attrs["level"] == campaign.levels[-1]
            and np.array_equal(self.scores, campaign.plan.scores(_wanted(campaign)))
        )

    @property
    def images(self) -> Array:
        return self.runs["image"].values

    @property
    def scores(self) -> Array:
        return self.runs["score"].values

    @cached_property
    def space(self) -> Space:
        return Space.from_json(self.runs.attrs["space"])

    @property
    def seed(self) -> int:
        return int(self.runs.attrs["seed"])

    @cached_property
    def rows(self) -> Rows:
        held_out = self.runs["validation"].values
        others = np.random.default_rng(self.seed).permutation(np.flatnonzero(~held_out))
        checking = min(round(_CHECKING_SHARE * len(others)), _MOST_CHECKING)
        return Rows(others[checking:], others[:checking], np.flatnonzero(held_out))

    def learned(
        self, name: str, settings: object, learn: Callable[[], xr.Dataset], comm: MPI.Comm
    ) -> xr.Dataset:
        """What `learn` gives, stored until the runs, its `settings` or the release change."""
        key = hashlib.sha256(repr((self._digest, settings, __version__)).encode()).hexdigest()
        file = self.folder / "learned" / f"{name}-{key[:16]}.nc"

        def read() -> xr.Dataset | None:
            with writing(file.parent):  # so that a read-only study fails before the training
                return read_if_whole(file)

        def save() -> None:
            with writing(file.parent):
                write_stored(
                    result.assign_attrs(stored_attributes(), settings=repr(settings)), file
                )

        if (stored := on_root(comm, read)) is not None:
            return stored
        result = learn()
        on_root(comm, save)
        return result

    @cached_property
    def _digest(self) -> str:
        whole = hashlib.sha256()
        for variable in self.runs.data_vars.values():
            whole.update(np.ascontiguousarray(variable.values).data)
        return whole.hexdigest()


def _wanted(campaign: Campaign) -> list[int]:
    level, plan, study = campaign.levels[-1], campaign.plan, campaign.study
    return plan.planned[level][: study.runs[level]] + plan.validation[: study.validation_runs]
