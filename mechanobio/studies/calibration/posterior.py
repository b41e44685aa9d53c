"""Bayesian calibration of a model's inputs to measurements, through its surrogate.

The walk is in scores: each input mapped so that its prior is a standard normal.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr

from mechanobio.core.spreadsheets import Spreadsheet
from mechanobio.core.threads import one_thread
from mechanobio.studies.analysis.labelled import LabelledSurrogate, unit_of
from mechanobio.studies.analysis.propagation import MEDIAN_AND_90, forecast
from mechanobio.studies.calibration import ensemble
from mechanobio.studies.calibration.findings import (
    KEPT_DRAWS,
    differs_from_prior,
    findings_on,
    labelled_posterior,
)
from mechanobio.studies.calibration.measurements import Measurements
from mechanobio.studies.campaign.space import Space
from mechanobio.surrogates.arrays import Array

_FITTED = 200
_ERROR_MODES = 12
_VALUES_AT_ONCE = 100_000  # points times measurements
_NOISE_SPREAD = 2.5  # of its logarithm
_LEAST_SENSITIVITY = 0.25  # in chi-squared; to narrow a normal prior by a fifth takes 0.9
_MISFIT = 3.0


class _Likelihood:
    """Measurements are normal about the surrogate, with their noise and the surrogate's own error.

    That error is shared between entries of the output, so measuring more cannot average it away.
    """

    def __init__(self, model: LabelledSurrogate, space: Space, data: Measurements) -> None:
        entries, self._which = np.unique(data.entries, return_inverse=True)
        self._model, self._space, self._data = model.part(entries), space, data
        self._noise_scale = 0.1 * (data.values.std() or np.abs(data.values).max() or 1)
        _, strengths, modes = np.linalg.svd(
            self._model.surrogate.error_patterns(), full_matrices=False
        )
        self._modes = (strengths[:, None] * modes)[:_ERROR_MODES, self._which]
        # The patterns come from few runs, so some error is also taken to be each entry's own.
        self._own = np.maximum(1 - (self._modes**2).sum(axis=0), 0.25)

    def noise(self, scores: Array) -> Array:
        known = self._data.sd
        return (
            self._noise_scale * np.exp(_NOISE_SPREAD * scores[:, -1:])
            if known is None
            else known[None]
        )

    def predict(self, scores: Array) -> tuple[Array, Array]:
        mean, variance = self._model.moments(self._space.at_scores(scores[:, : len(self._space)]))
        return mean[:, self._which], variance[:, self._which]

    def __call__(self, scores: Array) -> Array:
        """Its logarithm, up to a constant."""
        size = max(_VALUES_AT_ONCE // self._which.size, 16)
        batches = np.split(scores.clip(-8, 8), range(size, len(scores), size))
        return np.concatenate([self._of(batch) for batch in batches])

    def _of(self, scores: Array) -> Array:
        mean, variance = self.predict(scores)
        independent = self.noise(scores) ** 2 + self._own * variance
        residuals = (self._data.values - mean) / np.sqrt(independent)
        shared = self._modes * np.sqrt(variance / independent)[:, None]
        # Woodbury's identity, for a diagonal covariance plus one of low rank.
        factor = np.linalg.cholesky(np.eye(len(self._modes)) + shared @ shared.mT)
        explained = np.linalg.solve(factor, shared @ residuals[..., None])[..., 0]
        misfit = (residuals**2).sum(axis=1) - (explained**2).sum(axis=1)
        volume = np.log(independent).sum(axis=1) + 2 * np.log(
            factor.diagonal(axis1=1, axis2=2)
        ).sum(axis=1)
        return -(misfit + volume) / 2


class Posterior:
    """Draws of the inputs, and the surrogate at the measurements for the first few of them."""

    def __init__(
        self, model: LabelledSurrogate, space: Space, data: Measurements, seed: int
    ) -> None:
        likelihood, random = _Likelihood(model, space, data), np.random.default_rng(seed)
        with one_thread():
            self.walk = ensemble.draw(likelihood, len(space) + (data.sd is None), random)
        scores = random.permutation(self.walk.draws)[:KEPT_DRAWS]
        self.scores = scores[:, : len(space)]
        self.noise = likelihood.noise(scores)
        """A row of the stated sd, or a column of draws."""
        self.fitted, self.variance = likelihood.predict(scores[:_FITTED])
        self._likelihood, self._random = likelihood, random

    def is_sensitive_to(self, column: int) -> bool:
        """Whether resampling an input changes the fit by more than the surrogate's error.

        If not, its posterior can still be narrow, where the surrogate's variance is least.
        """
        scores = self.scores[:_FITTED].copy()
        scores[:, column] = self._random.normal(size=len(scores))
        mean, variance = self._likelihood.predict(scores)
        variance += self.variance
        moved = np.maximum(np.abs(mean - self.fitted) - 2 * np.sqrt(variance), 0)
        return bool(
            (moved**2 / (self.typical_noise**2 + variance)).sum(axis=1).mean() > _LEAST_SENSITIVITY
        )

    @property
    def typical_noise(self) -> Array:
        return np.broadcast_to(np.median(self.noise, axis=0), self.fitted.shape[1])

    @property
    def surrogate_error(self) -> float:
        """The root mean square of its sd, in units of the measurements' noise."""
        return float(np.sqrt((self.variance / self.typical_noise**2).mean()))

    def misfit(self, values: Array) -> float:
        """The mean squared difference from `values`, in units of what is expected."""
        expected = self.noise[:_FITTED] ** 2 + self.variance
        return float(np.median(((values - self.fitted) ** 2 / expected).mean(axis=1)))


def calibrate(
    model: LabelledSurrogate, sheet: Spreadsheet, priors: Mapping[str, Any], seed: int
) -> xr.Dataset:
    space = model.space.with_distributions(priors)
    data = Measurements.read(sheet, model.template, model.reach)
    posterior = Posterior(model, space, data, seed)
    scores, walk = posterior.scores, posterior.walk
    points = space.at_scores(scores)
    changed = differs_from_prior(scores)
    identified = np.array(
        [each and posterior.is_sensitive_to(index) for index, each in enumerate(changed)]
    )
    findings = findings_on(space, scores, changed, identified)
    findings += _doubts(model, data, posterior, points)

    units = {"units": unit_of(model.template) or "1"}
    result = labelled_posterior(space, points, identified, findings).assign(
        {
            "r_hat": ("input", walk.r_hat[: len(space)]),
            "effective_draws": ("input", walk.effective[: len(space)]),
            "measured": ("measurement", data.values, units),
            "measured_sd": ("measurement", posterior.typical_noise.copy(), units),
            "measured_entry": ("measurement", data.entries),
            "measured_specimen": ("measurement", data.specimens),
            "fitted": (
                ("probability", "measurement"),
                np.quantile(posterior.fitted, MEDIAN_AND_90, axis=0),
                units,
            ),
        }
    )
    result.attrs.update(
        output=model.name,
        converged=int(walk.converged),
        surrogate_error=posterior.surrogate_error,
        notes=data.note,
    )
    if data.sd is None:
        result["noise"] = ("draw", posterior.noise[:, 0], units)
    return result.assign(forecast=forecast(model, result, seed))


def _doubts(
    model: LabelledSurrogate, data: Measurements, posterior: Posterior, points: Array
) -> list[str]:
    """Reasons not to take the posterior as it stands."""
    doubts = []
    if not posterior.walk.converged:
        doubts.append("The chains have not converged, so do not rely on these figures.")
    low, high = model.reach
    margin = high - low + (0 if data.sd is None else 4 * data.sd)
    if ((data.values < low - margin) | (data.values > high + margin)).any():
        doubts.append(
            f"Some measurements are far from every run, which all gave {low:.3g} to {high:.3g}. "
            "Check their unit."
        )
    if (misfit := posterior.misfit(data.values)) > _MISFIT:
        doubts.append(
            f"The model misses the measurements by {misfit**0.5:.1f} times their stated sd, "
            "so the intervals are too narrow."
        )
    if posterior.surrogate_error > 1:
        doubts.append(
            f"The surrogate's own error is {posterior.surrogate_error:.1f} times the noise. "
            "Sequential design with these measurements would narrow the intervals."
        )
    if (beyond := model.extrapolates(points).mean()) > 0.05:
        doubts.append(
            f"{beyond:.0%} of the posterior is beyond the range of the runs, or where they "
            "failed, so the surrogate extrapolates."
        )
    return doubts
