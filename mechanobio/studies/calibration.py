"""Bayesian calibration of a model's inputs to measurements, through its surrogate.

The walk is in scores: each input mapped so that its prior is a standard normal.
"""

from collections.abc import Mapping
from itertools import combinations
from typing import Any

import emcee
import numpy as np
import xarray as xr
from scipy import special

from mechanobio.core.spreadsheets import Spreadsheet
from mechanobio.core.threads import one_thread
from mechanobio.studies.labelled import Labelled, unit_of
from mechanobio.studies.measurements import Measurements
from mechanobio.studies.space import Space
from mechanobio.surrogates.arrays import Array
from mechanobio.surrogates.integration import walk

_WALKERS_FOR_EACH, _PRIOR_DRAWS, _KEPT = 16, 1000, 4000
_STEPS_AT_ONCE, _MOST_STEPS = 200, 4000
_LEAST_EFFECTIVE, _MOST_R_HAT = 400, 1.02
_TEAMS = 8
_ERROR_MODES = 12
_NOISE_SPREAD = 2.5  # of its logarithm
_UNINFORMED, _ENTANGLED, _MISFIT = 0.8, 0.9, 3.0


class _Posterior:
    """Measurements are normal about the surrogate, with their noise and the surrogate's own error.

    That error is shared between entries of the output, so measuring more cannot average it away.
    """

    def __init__(self, model: Labelled, space: Space, data: Measurements) -> None:
        self._model, self._space, self._data = model, space, data
        self.size = len(space) + (data.sd is None)
        self._noise_scale = 0.1 * (data.values.std() or np.abs(data.values).max() or 1)
        self._entries, self._which = np.unique(data.entries, return_inverse=True)
        _, strengths, modes = np.linalg.svd(
            model.surrogate.error_patterns()[:, self._entries], full_matrices=False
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
        moments = self._model.moments(self._space.at_scores(scores[:, : len(self._space)]))
        mean, variance = (each.reshape(len(scores), -1)[:, self._data.entries] for each in moments)
        return mean, variance

    def __call__(self, scores: Array) -> Array:
        mean, variance = self.predict(scores.clip(-8, 8))
        independent = self.noise(scores.clip(-8, 8)) ** 2 + self._own * variance
        residuals = (self._data.values - mean) / np.sqrt(independent)
        shared = self._modes * np.sqrt(variance / independent)[:, None]
        # Woodbury's identity, for a diagonal covariance plus one of low rank.
        factor = np.linalg.cholesky(np.eye(len(self._modes)) + shared @ shared.mT)
        explained = np.linalg.solve(factor, shared @ residuals[..., None])[..., 0]
        misfit = (residuals**2).sum(axis=1) - (explained**2).sum(axis=1)
        volume = np.log(independent).sum(axis=1) + 2 * np.log(
            factor.diagonal(axis1=1, axis2=2)
        ).sum(axis=1)
        return -(misfit + volume + (scores**2).sum(axis=1)) / 2


def calibrate(
    model: Labelled, sheet: Spreadsheet, priors: Mapping[str, Any], seed: int
) -> xr.Dataset:
    space, data = model.space.with_distributions(priors), Measurements.read(sheet, model.template)
    posterior, random = _Posterior(model, space, data), np.random.default_rng(seed)
    with one_thread():
        chain, r_hat, effective = _converge(posterior, random)
    scores = random.permutation(chain.reshape(-1, posterior.size))[:_KEPT]
    of_inputs = scores[:, : len(space)]
    points = space.at_scores(of_inputs)
    fitted, variance = posterior.predict(scores[:200])
    misfit = np.median(
        (((data.values - fitted) ** 2) / (posterior.noise(scores[:200]) ** 2 + variance)).mean(
            axis=1
        )
    )

    converged = _has_converged(r_hat, effective)
    identified = (of_inputs.std(axis=0) < _UNINFORMED) | (np.abs(of_inputs.mean(axis=0)) > 1)
    beyond = model.surrogate.outside(model.space.scaled(points)).mean()
    findings = _findings(space, of_inputs, identified)
    if not converged:
        findings.append("The chains have not converged, so do not rely on these figures.")
    if misfit > _MISFIT:
        findings.append(
            f"The model misses the measurements by {misfit**0.5:.1f} times their stated sd, "
            "so the intervals are too narrow."
        )
    if beyond > 0.05:
        findings.append(
            f"{beyond:.0%} of the posterior is beyond the range of the runs, "
            "where the surrogate extrapolates."
        )

    units = {"units": unit_of(model.template) or "1"}
    result = xr.Dataset(
        {
            "draws": (("draw", "input"), points),
            "quantiles": (("probability", "input"), np.quantile(points, [0.05, 0.5, 0.95], axis=0)),
            "identified": ("input", identified),
            "r_hat": ("input", r_hat[: len(space)]),
            "effective_draws": ("input", effective[: len(space)]),
            "measured": ("measurement", data.values, units),
            "fitted": (
                ("probability", "measurement"),
                np.quantile(fitted, [0.05, 0.5, 0.95], axis=0),
                units,
            ),
        },
        coords={
            "input": space.names,
            "unit": ("input", [each.unit for each in space.inputs.values()]),
            "probability": [0.05, 0.5, 0.95],
        },
        attrs={
            "output": model.name,
            "converged": int(converged),
            "findings": "\n".join(findings),
            "space": space.to_json(),
        },
    )
    if data.sd is None:
        result["noise"] = ("draw", posterior.noise(scores)[:, 0], units)
    return result


def _converge(posterior: _Posterior, random: np.random.Generator) -> tuple[Array, Array, Array]:
    """The last two thirds of the walk, with its split R-hat and effective number of draws."""
    count = _WALKERS_FOR_EACH * max(posterior.size, 3)
    trials = random.normal(size=(max(_PRIOR_DRAWS, count), posterior.size))
    densities = np.concatenate([posterior(batch) for batch in np.array_split(trials, 20)])
    walkers = trials[np.argsort(-densities)[:count]]
    for _ in range(2):  # a walker that is stranded far below the others would never be freed
        walkers = walk(posterior, walkers, _STEPS_AT_ONCE // 4, random)[-1]
        densities = posterior(walkers)
        stranded = densities < densities.max() - special.chdtri(posterior.size, 1e-5)
        good = walkers[~stranded]
        jitter = 0.01 * walkers.std(axis=0) * random.normal(size=walkers[stranded].shape)
        walkers[stranded] = random.choice(good, stranded.sum()) + jitter

    chain = walkers[None]
    while True:
        chain = np.concatenate([chain, walk(posterior, chain[-1], _STEPS_AT_ONCE, random)])
        kept = chain[-2 * (len(chain) // 3) :]
        # An ensemble's walkers are not separate chains, so R-hat compares teams of them.
        teams = kept.reshape(-1, _TEAMS, posterior.size)
        halves = np.concatenate(np.split(teams, 2), axis=1)
        r_hat = np.sqrt(
            1 + halves.mean(axis=0).var(axis=0) / (halves.var(axis=0).mean(axis=0) + 1e-300)
        )
        with np.errstate(invalid="ignore"):
            effective = np.nan_to_num(
                kept[..., 0].size / emcee.autocorr.integrated_time(kept, tol=0)
            )
        if _has_converged(r_hat, effective) or len(chain) > _MOST_STEPS:
            return kept, r_hat, effective


def _has_converged(r_hat: Array, effective: Array) -> bool:
    return bool(r_hat.max() < _MOST_R_HAT and effective.min() > _LEAST_EFFECTIVE)


def _findings(space: Space, scores: Array, identified: Array) -> list[str]:
    findings = [
        f"The data cannot identify {name}: its posterior is nearly its prior."
        for name, known in zip(space.names, identified, strict=True)
        if not known
    ]
    correlations = np.atleast_2d(np.corrcoef(scores.T))
    for (i, first), (j, second) in combinations(enumerate(space.names), 2):
        if abs(correlations[i, j]) > _ENTANGLED:
            findings.append(
                f"The data fix a combination of {first} and {second} much better than either "
                f"(correlation {correlations[i, j]:.2f})."
            )
    for name, each, column in zip(space.names, space.inputs.values(), scores.T, strict=True):
        if each.family.endswith("uniform") and abs(np.median(column)) > 2.3:
            findings.append(
                f"{name} is pressed against a bound of its prior, which may be too narrow."
            )
    return findings or ["The data inform every input."]
