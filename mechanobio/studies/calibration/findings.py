"""What every calibration says of its posterior. Scores are standard normal under the prior."""

from itertools import combinations

import numpy as np
import xarray as xr

from mechanobio.studies.analysis.propagation import MEDIAN_AND_90
from mechanobio.studies.campaign.space import Space
from mechanobio.surrogates.arrays import Array

ALL_CLEAR = "The data inform every input."
KEPT_DRAWS = 4000
_UNINFORMED, _ENTANGLED = 0.8, 0.9


def labelled_posterior(
    space: Space, points: Array, identified: Array, findings: list[str]
) -> xr.Dataset:
    return xr.Dataset(
        {
            "draws": (("draw", "input"), points),
            "quantiles": (("probability", "input"), np.quantile(points, MEDIAN_AND_90, axis=0)),
            "identified": ("input", identified),
        },
        coords={
            "input": space.names,
            "unit": ("input", [each.unit for each in space.inputs.values()]),
            "probability": MEDIAN_AND_90,
        },
        attrs={"findings": "\n".join(findings or [ALL_CLEAR]), "space": space.to_json()},
    )


def differs_from_prior(scores: Array) -> Array:
    """For each input, over a first axis of draws."""
    return (scores.std(axis=0) < _UNINFORMED) | (np.abs(scores.mean(axis=0)) > 1)


def findings_on(space: Space, scores: Array, changed: Array, identified: Array) -> list[str]:
    findings = [
        f"The data cannot identify {name}: its posterior "
        + ("is shaped by the surrogate's error." if moved else "is nearly its prior.")
        for name, moved, known in zip(space.names, changed, identified, strict=True)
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
    return findings
