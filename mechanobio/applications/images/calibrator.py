"""From a study's images to the posterior, or the best fit, of any target."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property, partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr
from mpi4py import MPI
from scipy.special import ndtr

from mechanobio.applications.images import doubts, search
from mechanobio.applications.images.library import IMAGES, ImagedModel, Library
from mechanobio.applications.images.summaries import summarise
from mechanobio.applications.images.training import Training, require_extra
from mechanobio.core.case import Case, refusal
from mechanobio.core.errors import InputError
from mechanobio.core.parallel import on_root
from mechanobio.core.uncertain import Study
from mechanobio.studies.analysis.propagation import MEDIAN_AND_90
from mechanobio.studies.calibration.findings import (
    KEPT_DRAWS,
    differs_from_prior,
    findings_on,
    labelled_posterior,
)
from mechanobio.studies.campaign.sampling import campaign_of, opened, warn_of_failures
from mechanobio.studies.campaign.subjects import CaseSubject
from mechanobio.surrogates.arrays import Array

if TYPE_CHECKING:  # these need the extra, whose absence has a message of its own
    from mechanobio.applications.images.encoder import Encoders
    from mechanobio.applications.images.estimator import Estimators
    from mechanobio.applications.images.novelty import Novelty

type Observation = str | PathLike[str] | xr.DataArray
type Features = dict[str, Array]

FEWEST_RUNS = 50
_CHECKING_DRAWS = 1000


class Calibrator:
    """Networks are trained when first needed, and are kept in the study's folder.

    Every rank of `comm` calls every method, and gets the same answer.
    """

    def __init__(
        self, case: Case, library: Library, training: Training, comm: MPI.Intracomm, progress: bool
    ) -> None:
        require_extra()
        self._model, self._subject = _imaged_model(case), CaseSubject(case)
        if not self._subject.is_described_by(library.runs.attrs["subject"]):
            raise InputError(
                f"{library.folder}: holds the runs of another case; only [target] can be changed"
            )
        self.library, self.training = library, training
        self._case, self._comm, self._progress = case, comm, progress
        self._rows = library.rows
        _require_runs(len(self._rows.training) + len(self._rows.checking), library.folder)
        if not np.ptp(library.images[self._rows.training], axis=0).any():
            raise InputError(f"{library.folder}: every run has the same image, so none informs")

    def with_training(self, **changes: Any) -> "Calibrator":
        """On the same runs, with some fields of its `Training` changed."""
        training = replace(self.training, **changes)
        return Calibrator(self._case, self.library, training, self._comm, self._progress)

    def observe(self, target: Observation) -> xr.DataArray:
        """A file as the case's `[target]` reads it. A run's `image` is taken as it is."""
        if not isinstance(target, xr.DataArray):
            path = Path(target).expanduser()
            return on_root(self._comm, lambda: self._model.observe(path))
        like = self.library.runs["image"][0]
        same = target.dims == like.dims and target.shape == like.shape
        if not (same and np.array_equal(target["channel"], like["channel"])):
            channels = ", ".join(like["channel"].values)
            raise InputError(f"the target should be an image {dict(like.sizes)} of {channels}")
        if not ((target >= 0) & (target <= 1)).all():
            raise InputError("the target's values should be from 0 to 1")
        return target.reset_coords(drop=True)

    def calibrate(self, target: Observation, seed: int = 0) -> xr.Dataset:
        """The posterior of the inputs, from the study's runs alone."""
        image, space = self.observe(target), self.library.space
        features = self._features_of(image.values[None])
        scores = self._estimators.draw(features, KEPT_DRAWS, seed)[:, 0]
        novelty = float(self._novelty(_appearance(features))[0])
        familiar = novelty <= 1
        identified = differs_from_prior(scores) & familiar
        findings = (
            findings_on(space, scores, identified, identified) if familiar else [doubts.UNFAMILIAR]
        )
        findings += doubts.of_empty_channels(image, self.library.images)
        findings += doubts.of_coverage(self._checked)

        rows = self._rows.training[self._novelty.nearest(_appearance(features))[0]]
        nearest = self.library.runs.isel(run=rows).rename(run="nearest_run")
        posterior = labelled_posterior(space, space.at_scores(scores), identified, findings).assign(
            coverage=self._checked["coverage"],
            target=image.drop_attrs(),
            nearest_images=nearest["image"],
            nearest_inputs=nearest["score"].copy(data=space.at_scores(nearest["score"].values)),
        )
        return posterior.assign_attrs(
            familiar=int(familiar),
            novelty=novelty,
            notes=image.attrs.get("notes", ""),
            training_runs=len(self._rows.training),
            checking_runs=len(self._rows.checking),
        )

    def validate(self) -> xr.Dataset:
        """How well the posterior recovers the inputs of the study's validation runs."""
        if not self._rows.validation.size:
            raise InputError(f"{self.library.folder}: has no validation runs to judge by")
        return self._recovery(self._rows.validation)

    def search(
        self,
        target: Observation,
        population: int = 50,
        generations: int = 10,
        store: str | PathLike[str] | None = None,
        seed: int = 0,
    ) -> xr.Dataset:
        """Minimise the encoders' distance to the target with new runs, which `store` keeps."""
        from mechanobio.applications.images.encoder import distances

        search.require_size(population, generations)
        image, rows = self.observe(target), self._rows.training
        with opened(self._subject, Study(), store, self._comm, progress=False) as campaign:
            (aim,) = self._encoders(image.values[None])
            order = np.argsort(distances(self._encoders.of_library[rows], aim), kind="stable")
            return search.search(
                campaign,
                self.library.runs.attrs["level"],
                self.library.scores[rows[order[: search.NEAREST]]],
                lambda images: distances(self._encoders(images), aim),
                population,
                generations,
                seed,
                self._progress,
            )

    def _recovery(self, rows: Array) -> xr.Dataset:
        """Errors are in the prior's quantiles, where guessing its median is out by 0.25."""
        space, truth = self.library.space, self.library.scores[rows]
        features = {kind: values[rows] for kind, values in self._features.items()}
        scores = self._estimators.draw(features, _CHECKING_DRAWS, self.library.seed)
        low, median, high = quantiles = np.quantile(scores, MEDIAN_AND_90, axis=0)
        return xr.Dataset(
            {
                "truth": (("run", "input"), space.at_scores(truth)),
                "quantiles": (
                    ("probability", "run", "input"),
                    np.stack([space.at_scores(each) for each in quantiles]),
                ),
                "identified": (("run", "input"), differs_from_prior(scores)),
                "novelty": ("run", self._novelty(_appearance(features))),
                "error": ("input", np.abs(ndtr(median) - ndtr(truth)).mean(axis=0)),
                "coverage": ("input", ((low <= truth) & (truth <= high)).mean(axis=0)),
            },
            {
                "run": self.library.runs["run"].values[rows],
                "input": space.names,
                "probability": MEDIAN_AND_90,
            },
        )

    def _features_of(self, images: Array) -> Features:
        features = {str(kind): each.values for kind, each in summarise(images).items()}
        if "embedding" in self.training.features:  # otherwise no encoder need be trained
            features["embedding"] = self._encoders(images).reshape(len(images), -1)
        return features

    @cached_property
    def _features(self) -> Features:
        """Those of the library."""
        images = self.library.images
        stored = self.library.learned("summaries", None, partial(summarise, images), self._comm)
        features = {str(kind): each.values for kind, each in stored.items()}
        if "embedding" in self.training.features:
            features["embedding"] = self._encoders.of_library.reshape(len(images), -1)
        return features

    @cached_property
    def _checked(self) -> xr.Dataset:
        return self._recovery(self._rows.checking)

    @cached_property
    def _novelty(self) -> "Novelty":
        from mechanobio.applications.images.novelty import Novelty

        appearance = _appearance(self._features)
        return Novelty(appearance[self._rows.training], appearance[self._rows.checking])

    @cached_property
    def _estimators(self) -> "Estimators":
        from mechanobio.applications.images.estimator import Estimators

        return Estimators(self.library, self._features, self.training, self._comm, self._progress)

    @cached_property
    def _encoders(self) -> "Encoders":
        from mechanobio.applications.images.encoder import Encoders

        return Encoders(self.library, self.training, self._comm, self._progress)


def image_calibrator(
    case: Case,
    store: str | PathLike[str],
    runs: Mapping[str, int] | None = None,
    *,
    validation_runs: int | None = None,
    training: Training | None = None,
    progress: bool = False,
    comm: MPI.Intracomm = MPI.COMM_WORLD,
) -> Calibrator:
    """Run, resume or open a study as `sample` does, ready to calibrate it to images."""
    _imaged_model(case)
    require_extra()
    folder, changes = Path(store).expanduser(), {"runs": runs, "validation_runs": validation_runs}
    with campaign_of(case, changes, folder, comm, progress) as campaign:
        _require_runs(campaign.study.runs[campaign.levels[-1]], case.path)
        library = Library.open(folder) if on_root(comm, (folder / IMAGES).exists) else None
        if not (library and library.is_that_of(campaign)):
            warn_of_failures(campaign.complete(), comm)
            library = Library.gather(campaign, case, folder)
    return Calibrator(case, library, training or Training(), comm, progress)


def _appearance(features: Features) -> Array:
    return np.hstack([features["radial"], features["texture"]])


def _imaged_model(case: Case) -> ImagedModel:
    if not isinstance(case.settings, ImagedModel):
        raise refusal(case.path, [(("model",), f"{case.settings.model} makes no image")])
    return case.settings


def _require_runs(count: int, source: Path) -> None:
    if count < FEWEST_RUNS:
        raise InputError(
            f"{source}: study.runs: calibration to an image needs at least {FEWEST_RUNS}, "
            f"not {count}, and does well with a few thousand"
        )
