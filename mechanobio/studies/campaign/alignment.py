"""Runs' outputs, matched by their labels and units and never by their positions."""

from collections.abc import Hashable, Sequence

import numpy as np
import xarray as xr

from mechanobio.core.errors import InputError
from mechanobio.core.units import Unit
from mechanobio.surrogates.arrays import Array

_SAME_LABEL = 1e-9  # of the largest
_SAME_PLACE = 0.01  # of the largest; meshes put a probe of curved skin at slightly other places


def stacked(outputs: Sequence[xr.DataArray], like: xr.DataArray) -> xr.DataArray:
    """Along a first dimension `run`. A side coordinate that differs between runs is left out."""
    matched = [aligned(each, like) for each in outputs]
    shared = {
        name: coordinate
        for name, coordinate in like.coords.items()
        if name in like.dims
        or all(_has_the_same(each, coordinate, _SAME_PLACE) for each in matched)
    }
    values = np.reshape([each.values for each in matched], (len(matched), *like.shape))
    return xr.DataArray(values, shared, ("run", *like.dims), like.name, dict(like.attrs))


def aligned(output: xr.DataArray, like: xr.DataArray) -> xr.DataArray:
    """In the other's unit, and its order of dimensions and of labels. Raises if there is none."""
    if set(output.dims) != set(like.dims):
        raise _refusal(like, f"dimensions are {output.dims} in one run and {like.dims} in another")
    if output.dims != like.dims:
        output = output.transpose(*like.dims)
    for dimension in like.dims:
        order = _order_along(dimension, output, like)
        output = output if order is None else output.isel({dimension: order})
    return in_the_unit_of(output, like)


def in_the_unit_of(output: xr.DataArray, like: xr.DataArray) -> xr.DataArray:
    if (factor := _factor(output, like)) == 1:
        return output
    return output.copy(data=output.values * factor).assign_attrs(units=like.attrs.get("units", "1"))


def _order_along(dimension: Hashable, output: xr.DataArray, like: xr.DataArray) -> Array | None:
    """None if it is in order. A dimension with no labels needs the same side coordinates."""
    same_size = output.sizes[dimension] == like.sizes[dimension]
    if dimension not in like.coords and dimension not in output.coords:
        along = [each for each in like.coords.values() if dimension in each.dims]
        if same_size and all(_has_the_same(output, each, _SAME_LABEL) for each in along):
            return None
        raise _refusal(like, f"{dimension} has another length or other coordinates in each run")
    if same_size and dimension in like.coords and dimension in output.coords:
        found, wanted = output[dimension], like[dimension]
        if _agree(found, wanted, _SAME_LABEL):
            return None
        ours, theirs = np.argsort(found.values), np.argsort(wanted.values)
        if _agree(found[ours], wanted[theirs], _SAME_LABEL):
            return ours[np.argsort(theirs)]
    one, other = (
        np.array2string(each[dimension].values, precision=4, threshold=6, separator=", ")
        for each in (output, like)
    )
    raise _refusal(
        like,
        f"{dimension} is {one} in one run and {other} in another. Give every run the same: "
        "a case by output.times, and a function by interpolating its result",
    )


def _has_the_same(output: xr.DataArray, coordinate: xr.DataArray, tolerance: float) -> bool:
    found = output.coords.get(coordinate.name)
    return found is not None and _agree(found, coordinate, tolerance)


def _agree(found: xr.DataArray, wanted: xr.DataArray, tolerance: float) -> bool:
    if found.shape != wanted.shape:
        return False
    if not {found.dtype.kind, wanted.dtype.kind} <= set("iuf"):
        return np.array_equal(found.values, wanted.values)
    gaps = np.abs(found.values * _factor(found, wanted) - wanted.values)
    return bool((gaps <= tolerance * np.abs(wanted.values).max(initial=0)).all())


def _factor(found: xr.DataArray, wanted: xr.DataArray) -> float:
    given, needed = (str(each.attrs.get("units", "1")) for each in (found, wanted))
    if given == needed:
        return 1.0
    try:
        return Unit("" if needed == "1" else needed).convert("1" if given == "1" else f"1 {given}")
    except ValueError:
        raise _refusal(wanted, f"unit is {given!r} in one run and {needed!r} in another") from None


def _refusal(like: xr.DataArray, cause: str) -> InputError:
    return InputError(f"{like.name} cannot be studied: its {cause}")
