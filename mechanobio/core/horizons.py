"""Outputs that are the time of an event, which a run can end before it sees."""

from math import inf
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import xarray as xr

HORIZON = "horizon"
_PROGRESS = "progress"
_LEAST_PROGRESS = 0.1


def time_of_event(time: float | None, horizon: float, progress: float) -> "xr.DataArray":
    """Infinite if it was not reached by the `horizon`, with only that share of the way made."""
    import xarray as xr

    attributes = {HORIZON: float(horizon), _PROGRESS: min(float(progress), 1.0)}
    return xr.DataArray(inf if time is None else time, attrs=attributes)


def for_searching(time: "xr.DataArray") -> "xr.DataArray":
    """For an unreached event, a finite extrapolation for an optimiser. It is never reported."""
    if HORIZON not in time.attrs or time.item() < inf:
        return time
    progress = min(max(time.attrs[_PROGRESS], _LEAST_PROGRESS), 1 - 1e-9)
    return time.copy(data=time.attrs[HORIZON] / progress)
