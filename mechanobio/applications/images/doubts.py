"""Reasons not to take an image's posterior as it stands."""

import xarray as xr
from scipy.stats import binom

from mechanobio.surrogates.arrays import Array

UNFAMILIAR = (
    "The target looks like none of the simulations, so the posterior is not to be trusted. "
    "Check how it was read, and whether the case's size, duration and ranges could give it."
)


def of_empty_channels(target: xr.DataArray, images: Array) -> list[str]:
    """The posterior takes what the target lacks as absent, but it may only be unstained."""
    in_target, in_runs = target.values.any(axis=(1, 2)), images.any(axis=(2, 3))
    if not in_target.any():
        return [f"The target is empty, like {(~in_runs.any(axis=1)).mean():.1%} of the runs."]
    return [
        f"The target has no {channel}, like {share:.1%} of the runs. That is taken as evidence: "
        "if it was not measured, repeat the study without that channel."
        for channel, filled, share in zip(
            target["channel"].values, in_target, (~in_runs).mean(axis=0), strict=True
        )
        if not filled and share < 1
    ]


def of_coverage(checked: xr.Dataset) -> list[str]:
    count = checked.sizes["run"]
    return [
        f"The 90% interval of {each['input'].item()} held the truth in only {each.item():.0%} of "
        f"{count} checking runs, so it is too narrow. Add runs to the study."
        for each in checked["coverage"]
        if binom.cdf(round(each.item() * count), count, 0.9) < 0.001
    ]
