"""Predictions for a table of any length, written a piece at a time."""

import csv
import glob
import shutil
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

import h5netcdf
import numpy as np
import xarray as xr

from mechanobio.core.errors import InputError
from mechanobio.core.files import remove_drafts, replacing
from mechanobio.core.memory import in_gigabytes
from mechanobio.core.results import as_netcdf, stored_attributes, with_storable_names
from mechanobio.core.spreadsheets import as_text
from mechanobio.studies.analysis.labelled import unit_of
from mechanobio.studies.emulator import Emulator
from mechanobio.surrogates.arrays import Array

_VALUES_AT_ONCE = 200_000
_MOMENTS = ("mean", "sd")


def write_predictions(emulator: Emulator, points: Array, out: Path) -> None:
    """As NetCDF if `out` ends in .nc, and otherwise as CSV with a line for each value."""
    remove_drafts(out.parent, glob.escape(out.name))
    as_text_file, values = out.suffix != ".nc", len(points) * emulator.template.size
    columns = len(emulator.space) + len(_MOMENTS)
    needed = values * (10 * columns if as_text_file else 8 * len(_MOMENTS))  # bytes, at least
    if needed > (free := shutil.disk_usage(out.parent).free):
        raise InputError(
            f"{out}: {values:,} predictions need over {in_gigabytes(needed)}, "
            f"and the disk has {in_gigabytes(free)} free"
        )
    size = max(_VALUES_AT_ONCE // emulator.template.size, 1)
    pieces = (
        emulator.predict_at(points[start : start + size]).assign_coords(
            row=np.arange(start, min(start + size, len(points)))
        )
        for start in range(0, len(points), size)
    )
    with replacing(out) as draft:
        if as_text_file:
            _write_csv(pieces, emulator.name, draft)
        else:
            _write_netcdf(pieces, emulator, points, draft)


def _write_csv(pieces: Iterator[xr.Dataset], output: str, path: Path) -> None:
    first = next(pieces)
    names = {str(name): str(name) for name in (*first["mean"].dims, *first.coords)}
    names |= {"mean": output, "sd": f"{output}_sd", "extrapolated": "extrapolated"}
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(
            as_text(heading + (f" ({unit})" if (unit := unit_of(first[name])) else ""))
            for name, heading in names.items()
        )
        for piece in chain([first], pieces):
            # Most columns repeat a few values, so each is put in words before it is spread out.
            columns = [_in_words(piece[name], piece["mean"]).tolist() for name in names]
            writer.writerows(zip(*columns, strict=True))


def _in_words(column: xr.DataArray, like: xr.DataArray) -> Array:
    cells = map(str, column.values.ravel().tolist())
    words = list(cells if column.dtype.kind in "biuf" else map(as_text, cells))
    labelled = column.copy(data=np.array(words, object).reshape(column.shape))
    return labelled.broadcast_like(like).transpose(*like.dims).values.ravel()


def _write_netcdf(
    pieces: Iterable[xr.Dataset], emulator: Emulator, points: Array, path: Path
) -> None:
    labels = emulator.rows_of(points).assign_coords(emulator.template.coords)
    path.write_bytes(as_netcdf(labels.assign_attrs(stored_attributes(), output=emulator.name)))
    # HDF5 would lock a file that it opened itself, which not every file system can.
    with path.open("r+b") as opened, h5netcdf.File(opened, "r+") as file:
        for piece in map(with_storable_names, pieces):
            for name in _MOMENTS:
                if name not in file.variables:
                    for dimension in piece[name].dims:
                        if dimension not in file.dimensions:
                            file.dimensions[dimension] = piece.sizes[dimension]
                    file.create_variable(name, piece[name].dims, float)
                    file[name].attrs.update(piece[name].attrs)
                first, last = piece["row"].values[[0, -1]]
                file[name][first : last + 1] = piece[name].values
