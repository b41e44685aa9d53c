"""The simplified image, in which a simulation and an observation of any size can be compared."""

import numpy as np
import xarray as xr
from scipy import sparse

from mechanobio.core.arrays import Array
from mechanobio.geometry.resampling import area_averaging
from mechanobio.models.tumour.agents import TUMOUR_RADIUS
from mechanobio.models.tumour.cells import Cells
from mechanobio.models.tumour.settings import Channel, Image

PIXELS = 50
_BIN = 2 * TUMOUR_RADIUS


def simplified(cells: Cells, settings: Image, channels: tuple[Channel, ...]) -> xr.DataArray:
    """Rows run along x. A channel with no cell is 0, and all are if there is nothing to crop to."""
    members = [cells.of_type("tumour" if name == "pdl1" else name) for name in channels]
    framed = cells.positions[members[0] if settings.crop == "first" else np.any(members, axis=0)]
    values = np.zeros((len(channels), PIXELS, PIXELS), np.float32)
    if len(framed):
        low, high = framed.min(axis=0), framed.max(axis=0)
        within = ((low <= cells.positions) & (cells.positions <= high)).all(axis=1)
        shape = tuple(((high - low) // _BIN).astype(int) + 1)
        for plane, name, chosen in zip(values, channels, members, strict=True):
            bins = ((cells.positions[chosen & within] - low) // _BIN).astype(int)
            levels = cells.pdl1[chosen & within] if name == "pdl1" else np.ones(len(bins))
            plane[:] = _resized(bins, levels, shape)
    return xr.DataArray(values, {"channel": list(channels)}, ("channel", "row", "column"), "image")


def _resized(bins: Array, levels: Array, shape: tuple[int, ...]) -> Array:
    """A bin has the mean of its cells' levels, so one with cells of a type has 1."""
    occupied, which, counts = np.unique(bins, axis=0, return_inverse=True, return_counts=True)
    grid = sparse.csr_array((np.bincount(which, levels) / counts, tuple(occupied.T)), shape)
    image = area_averaging(PIXELS, shape[0]) @ grid @ area_averaging(PIXELS, shape[1]).T
    return image / (image.max() or 1)
