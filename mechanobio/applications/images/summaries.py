"""Numbers that describe an image, and stay the same when it is mirrored or turned.

Images are by run, channel, row and column.
"""

import numpy as np
import xarray as xr

from mechanobio.surrogates.arrays import Array

_RINGS = 10
_LAGS = (1, 2, 4, 8)  # pixels
_THRESHOLDS = (0.0, 0.25, 0.5, 0.75, 0.95)
_IMAGES_AT_ONCE = 32


def summarise(images: Array) -> xr.Dataset:
    """`radial` and `texture`, each with a row for each run."""
    batches = np.split(images, range(_IMAGES_AT_ONCE, len(images), _IMAGES_AT_ONCE))
    return xr.Dataset(
        {
            name: (("run", f"{name}_feature"), np.vstack([describe(batch) for batch in batches]))
            for name, describe in {"radial": radial, "texture": texture}.items()
        }
    )


def radial(images: Array) -> Array:
    """Each channel's mean in rings about the middle. The last takes the corners too."""
    rings = np.minimum(_radii(images) * _RINGS, _RINGS - 1).astype(int)
    means = [images[..., rings == ring].mean(axis=-1) for ring in np.unique(rings)]
    return np.hstack(means)


def texture(images: Array) -> Array:
    """Of each channel: its levels, its grain, where it lies, and its overlap with the others."""
    means, radii = images.mean(axis=(2, 3)), _radii(images)

    def weighted(values: Array) -> Array:
        """The mean of each channel's values where that channel is, or 0 if it is empty."""
        return (images * values).mean(axis=(2, 3)) / np.where(means > 0, means, 1)

    return np.hstack(
        [
            np.sqrt(means),
            *(np.sqrt((images > level).mean(axis=(2, 3))) for level in _THRESHOLDS),
            *(weighted(_neighbours(images, lag)) for lag in _LAGS),
            *(weighted(radii**power) for power in (1, 2)),
            *(weighted(images[:, [channel]]) for channel in range(images.shape[1])),
        ]
    )


def _radii(images: Array) -> Array:
    """Of each pixel: 0 in the middle, and 1 at the middle of an edge."""
    rows, columns = ((2 * np.arange(side) + 1 - side) / side for side in images.shape[2:])
    return np.hypot(rows[:, None], columns).astype(images.dtype)


def _neighbours(images: Array, lag: int) -> Array:
    """The mean of the four pixels that are so far from each, around the edges."""
    return np.mean([np.roll(images, step, axis) for step in (lag, -lag) for axis in (2, 3)], axis=0)
