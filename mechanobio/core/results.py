"""Stored results and surrogates: NetCDF files that say what made them."""

import json
import os
from collections.abc import Mapping
from functools import cache
from importlib import metadata
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from mechanobio import __version__
from mechanobio.core.errors import InputError

if TYPE_CHECKING:
    import xarray as xr

FORMAT_VERSION = 1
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


def stamp(result: "xr.Dataset", model: str, case: str, level: str, failure: str | None) -> None:
    """Record in a result all that it takes to run it again."""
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


def stored_attributes() -> dict[str, object]:
    return {"format_version": FORMAT_VERSION, "versions": _versions()}


def write_stored(dataset: "xr.Dataset | xr.DataTree", path: Path) -> None:
    # Through memory, because HDF5 reports a full disk badly and can crash on closing the file.
    write_whole(dataset.to_netcdf(engine="h5netcdf"), path)


def write_whole(content: bytes | memoryview, path: Path) -> None:
    """The file appears, or is replaced, only once it is whole."""
    draft = path.with_name(f".{path.name}.{os.getpid()}.unfinished")
    try:
        draft.write_bytes(content)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def open_result(path: str | PathLike[str]) -> "xr.Dataset":
    """Read a stored `result.nc`, given the file or its folder."""
    file = Path(path).expanduser()
    return read_stored(file / "result.nc" if file.is_dir() else file)


def read_stored(file: Path, group: str | None = None) -> "xr.Dataset":
    import xarray as xr

    if not file.is_file():
        raise InputError(f"{file}: there is no such file")
    try:
        result = xr.load_dataset(
            file, engine="h5netcdf", group=group, decode_times=False, decode_timedelta=False
        )
    except (OSError, ValueError) as error:
        raise InputError(f"{file}: is not a NetCDF file: {error}") from None
    if group:  # the root has the version
        return result
    version = result.attrs.get("format_version")
    if version is None:
        raise InputError(f"{file}: was not written by mechanobio")
    if version > FORMAT_VERSION:
        raise InputError(f"{file}: has format {version}, which needs a newer mechanobio")
    return result


@cache
def _versions() -> str:
    found = {
        name: package.version
        for name in _RECORDED_PACKAGES
        for package in metadata.distributions(name=name)
    }
    return json.dumps({"mechanobio": __version__, **found})
