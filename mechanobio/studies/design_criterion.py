"""Integrated variance reduction: where a surrogate must be accurate, and which runs help most."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri
from scipy.stats import qmc

from mechanobio.core.spreadsheets import Spreadsheet
from mechanobio.studies.analysis.labelled import LabelledSurrogate
from mechanobio.studies.calibration.measurements import Measurements
from mechanobio.studies.calibration.posterior import Posterior
from mechanobio.surrogates.arrays import Array
from mechanobio.surrogates.integration import systematic_resample

_CANDIDATES, _REFERENCE_POINTS, _MOST_ENTRIES = 64, 64, 64
_SMALL_BESIDE_THE_NOISE = 0.2


@dataclass(frozen=True)
class DesignCriterion:
    """Points are rows of quantiles."""

    model: LabelledSurrogate
    reference: Array
    candidates: Array
    weights: Array
    """Of the variance of each entry of the output."""
    expected_error: float
    is_met: bool = False

    @classmethod
    def on_the_prior(
        cls, model: LabelledSurrogate, random: np.random.Generator
    ) -> "DesignCriterion":
        reference = qmc.Sobol(len(model.space), rng=0).random(_REFERENCE_POINTS)
        # Arcsine-spaced, because a surrogate is least sure near the ends of its ranges.
        even = qmc.Sobol(len(model.space), rng=random).random(_CANDIDATES)
        candidates = np.sin(np.pi / 2 * even) ** 2
        reference, candidates = reference.clip(0.002, 0.998), candidates.clip(0.002, 0.998)
        errors = _expected_errors(model, reference)
        # A field is judged on a sample of its entries, drawn in proportion to their errors.
        shares = (errors + 1e-300) / (errors + 1e-300).sum()
        entries, drawn = systematic_resample(np.arange(errors.size), shares, _MOST_ENTRIES)
        weights = drawn / shares[entries]
        return cls(model.part(entries), reference, candidates, weights, errors.mean())

    @classmethod
    def on_the_posterior(
        cls, model: LabelledSurrogate, sheet: Spreadsheet, random: np.random.Generator
    ) -> "DesignCriterion":
        data = Measurements.read(sheet, model.template, model.reach)
        posterior = Posterior(model, model.space, data, int(random.integers(2**32)))
        entries, which = np.unique(data.entries, return_inverse=True)
        draws = random.permutation(np.unique(ndtr(posterior.scores.clip(-6, 6)), axis=0))
        model, reference = model.part(entries), draws[-_REFERENCE_POINTS:]
        return cls(
            model,
            reference,
            draws[:_CANDIDATES],
            np.bincount(which, posterior.typical_noise**-2),
            _expected_errors(model, reference).mean(),
            posterior.surrogate_error <= _SMALL_BESIDE_THE_NOISE,
        )

    def greedy_variance_reduction(self, level: int, count: int) -> tuple[list[int], float]:
        """The candidates whose runs would remove most of the finest level's variance, and that."""
        surrogate, space = self.model.surrogate, self.model.space
        if level < surrogate.fit.first_level:  # kriging has no use for it
            return list(range(count)), 0.0
        candidates, reference = (
            space.scaled(space.at_scores(ndtri(each))) for each in (self.candidates, self.reference)
        )
        among = surrogate.covariance(candidates, level=level).reshape(
            len(candidates), len(candidates), -1
        )
        across = surrogate.covariance(candidates, reference, level, -1).reshape(
            len(candidates), len(reference), -1
        )
        floor = 1e-6 * among.max(axis=(0, 1)) + 1e-300
        rows: list[int] = []
        removed = 0.0
        for _ in range(count):
            variances = np.maximum(among.diagonal().T, 0) + floor
            gains = (self.weights * (across**2).sum(axis=1) / variances).sum(axis=1)
            gains[rows] = -1
            best = int(gains.argmax())
            rows.append(best)
            removed += gains[best]
            pull = (among[:, best] / variances[best])[:, None]
            among, across = among - pull * among[best], across - pull * across[best]
        return rows, removed


def _expected_errors(model: LabelledSurrogate, quantiles: Array) -> Array:
    """The mean size of each entry's error, relative to that of the whole output."""
    mean, variance = model.moments(model.space.at_scores(ndtri(quantiles)))
    return np.sqrt(2 / np.pi * variance).mean(axis=0).ravel() / (np.abs(mean).mean() + 1e-300)
