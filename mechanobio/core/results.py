"""Stored results and surrogates: NetCDF files that say what made them."""

import json
from collections.abc import Mapping
from functools import cache
from importlib import metadata
from io import BytesIO
from numbers import Real
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any
from uuid import uuid4

import numpy as np

from mechanobio import __version__
from mechanobio.core.errors import InputError
from mechanobio.core.files import write_whole, writing

if TYPE_CHECKING:
    import xarray as xr

RESULT = "result.nc"
SET_ASIDE = "set-aside"
RESULT_FORMAT = 1
SURROGATE_FORMAT = 2  # version 1 has no warps, and no bounds on the outputs
_NEWEST_FORMAT = max(RESULT_FORMAT, SURROGATE_FORMAT)
_STORED_SLASH = "\N{DIVISION SLASH}"
_RECORDED_PACKAGES = (
    "fenics-dolfinx",
    "petsc4py",
    "mpi4py",
    "numpy",
    "scipy",
    "numba",
    "xarray",
    "GPy",
    "emukit",
)


class DamagedFileError(InputError):
    """It could be read, but holds nothing of ours."""


def as_variables(values: Mapping[Any, Any]) -> dict[str, Any]:
    """A plain array's dimensions are called after it: `growth_0`, `growth_1` and so on."""
    import xarray as xr

    return {
        str(name): each
        if isinstance(each, xr.DataArray | xr.Variable)
        else xr.Variable(
            [f"{name}_{axis}" for axis in range(np.ndim(each))], np.asarray(each, dtype=float)
        )
        for name, each in values.items()
    }


def make_storable(result: "xr.Dataset") -> None:
    """NetCDF's attributes are texts, numbers and lists of numbers. Anything else becomes JSON."""
    result.attrs.pop("failure", None)  # the mark of a failed run
    parts: list[Any] = [result, *result.variables.values()]
    for part in parts:
        part.attrs = {str(key): _storable(value) for key, value in part.attrs.items()}


def _storable(value: object) -> object:
    entries = (
        value if isinstance(value, list | tuple | np.ndarray) and np.iterable(value) else [value]
    )
    is_numeric = all(isinstance(each, Real) and not isinstance(each, bool) for each in entries)
    if isinstance(value, str) or is_numeric:
        return value
    return json.dumps(value, default=str, skipkeys=True)


def stamp(result: "xr.Dataset", model: str, case: str, level: str, failure: str | None) -> None:
    """Record in a result all that it takes to run it again."""
    make_storable(result)
    result.attrs.update(
        stored_attributes(),
        model=model,
        case=case,
        level=level,
        status="failed" if failure else "complete",
    )
    if failure:
        result.attrs["failure"] = failure


def label(result: "xr.Dataset", labels: Mapping[str, tuple[str, str]]) -> "xr.Dataset":
    """Give each variable that is there its unit and its long name."""
    for name in labels.keys() & result.variables.keys():
        units, long_name = labels[name]
        result[name].attrs.update(units=units, long_name=long_name)
    return result


def stored_attributes(version: int = RESULT_FORMAT) -> dict[str, object]:
    return {"format_version": version, "versions": _versions()}


def as_netcdf(dataset: "xr.Dataset | xr.DataTree") -> memoryview:
    """In memory, because HDF5 reports a full disk badly and can crash on closing the file."""
    import xarray as xr

    if isinstance(dataset, xr.Dataset):
        dataset = with_storable_names(dataset)
    return dataset.to_netcdf(engine="h5netcdf")


def with_storable_names(dataset: "xr.Dataset") -> "xr.Dataset":
    """NetCDF takes a slash for a path, so it gets one that looks the same."""
    return _renamed(dataset, "/", _STORED_SLASH)


def write_stored(dataset: "xr.Dataset | xr.DataTree", path: Path) -> None:
    write_whole(as_netcdf(dataset), path)


def committed(file: Path) -> Path:
    """A file's staging path between commit and move. A kill can leave it there."""
    return file.parent / f".finished-{file.name}" / file.name


def open_result(path: str | PathLike[str]) -> "xr.Dataset":
    """Read a stored `result.nc`, given the file or its folder."""
    file = Path(path).expanduser()
    return read_stored(file / RESULT if file.is_dir() else file)


def read_stored(file: Path, group: str | None = None) -> "xr.Dataset":
    source = next(filter(Path.is_file, (committed(file), file)), None)
    if not source:
        raise InputError(f"{file}: there is no such file")
    try:
        content = source.read_bytes()  # HDF5 would lock it, which not every file system can
    except OSError as error:
        raise InputError(f"{file}: cannot be read: {error.strerror}") from None
    return from_netcdf(content, file, group)


def from_netcdf(content: bytes | memoryview, file: Path, group: str | None = None) -> "xr.Dataset":
    import xarray as xr

    try:
        result = xr.load_dataset(
            BytesIO(content),
            engine="h5netcdf",
            group=group,
            decode_times=False,
            decode_timedelta=False,
        )
    except (OSError, ValueError, KeyError, RuntimeError) as error:
        raise DamagedFileError(f"{file}: is not a NetCDF file: {error}") from None
    if not group:  # the root has the version
        version = result.attrs.get("format_version")
        if version is None:
            raise DamagedFileError(f"{file}: was not written by mechanobio")
        if version > _NEWEST_FORMAT:
            raise InputError(f"{file}: has format {version}, which needs a newer mechanobio")
    return _renamed(result, _STORED_SLASH, "/")


def read_if_whole(file: Path) -> "xr.Dataset | None":
    """For what can be made again. A damaged file is set aside."""
    try:
        return read_stored(file) if file.exists() else None
    except DamagedFileError:
        set_aside(file)
        return None


def set_aside(file: Path) -> None:
    with writing(folder := file.parent / SET_ASIDE):
        file.rename(folder / f"{file.stem}-{uuid4().hex[:8]}{file.suffix}")


def _renamed(dataset: "xr.Dataset", old: str, new: str) -> "xr.Dataset":
    names = [name for name in {*dataset.variables, *dataset.dims} if old in str(name)]
    return (
        dataset.rename({name: str(name).replace(old, new) for name in names}) if names else dataset
    )


@cache
def _versions() -> str:
    found = {
        name: package.version
        for name in _RECORDED_PACKAGES
        for package in metadata.distributions(name=name)
    }
    return json.dumps({"mechanobio": __version__, **found})
