"""Reads a store's runs straight from their HDF5, several times as fast as h5netcdf does.

A study has thousands of small files, and h5netcdf looks up each dimension again at every use.
"""

from pathlib import Path
from typing import Any

import h5py
import numpy as np
import xarray as xr

from mechanobio.core.errors import InputError

_DIMENSION_ID, _DIMENSIONS_OF_VARIABLE = "_Netcdf4Dimid", "_Netcdf4Coordinates"
_BOOKKEEPING = {
    _DIMENSION_ID,
    _DIMENSIONS_OF_VARIABLE,
    "_NCProperties",
    "CLASS",
    "DIMENSION_LIST",
    "NAME",
    "REFERENCE_LIST",
}
_BARE_DIMENSION = b"This is a netCDF dimension but not a netCDF variable."
_CLASH = "_nc4_non_coord_"  # before the name of a variable that shares it with a dimension


def read_run(path: Path) -> xr.Dataset:
    """What `read_stored` would give, of a file that `write_stored` wrote."""
    try:
        with h5py.File(path, locking=False) as file:
            arrays = {name: each for name, each in file.items() if isinstance(each, h5py.Dataset)}
            dimensions = {
                int(array.attrs[_DIMENSION_ID]): name
                for name, array in arrays.items()
                if array.is_scale
            }
            variables = {
                name.removeprefix(_CLASH): _variable(array, dimensions)
                for name, array in arrays.items()
                if not (array.is_scale and array.attrs["NAME"].startswith(_BARE_DIMENSION))
            }
            encoded = xr.Dataset(variables, attrs=_attributes(file))
    except OSError as error:
        raise InputError(f"{path}: is not a NetCDF file; delete it to run it again") from error
    return xr.decode_cf(encoded, decode_times=False, decode_timedelta=False).load()


def _variable(array: h5py.Dataset, dimensions: dict[int, str]) -> tuple[list[str], Any, Any]:
    names = (
        [dimensions[each] for each in array.attrs[_DIMENSIONS_OF_VARIABLE]] if array.ndim else []
    )
    values = np.array(array.asstr()[()], dtype=str) if array.dtype == object else array[()]
    return names, values, _attributes(array)


def _attributes(holder: h5py.HLObject) -> dict[str, Any]:
    stored = holder.attrs
    return {name: _plain(stored[name]) for name in stored if name not in _BOOKKEEPING}


def _plain(value: Any) -> Any:
    """NetCDF keeps a number as an array of one, and nothing as a type with no value."""
    if isinstance(value, h5py.Empty):
        return "" if value.dtype.kind == "S" else np.empty(0, value.dtype)
    if isinstance(value, np.ndarray) and value.size == 1:
        return value[0]
    return value.tolist() if isinstance(value, np.ndarray) and value.dtype == object else value
