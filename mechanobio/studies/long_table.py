"""Predictions as CSV, with a line for each value."""

import csv
import io

import numpy as np
import xarray as xr

from mechanobio.core.spreadsheets import as_text
from mechanobio.studies.labelled import unit_of
from mechanobio.surrogates.arrays import Array


def as_csv(prediction: xr.Dataset, output: str) -> str:
    mean = prediction["mean"]
    names = {str(name): str(name) for name in (*mean.dims, *prediction.coords)}
    names |= {"mean": output, "sd": f"{output}_sd", "extrapolated": "extrapolated"}
    headings = [
        as_text(heading + (f" ({unit})" if (unit := unit_of(prediction[name])) else ""))
        for name, heading in names.items()
    ]
    # Most columns repeat a few values, so each is put in words before it is spread over the lines.
    columns = [_in_words(prediction[name], mean).tolist() for name in names]
    writer = csv.writer(text := io.StringIO(), lineterminator="\n")
    writer.writerow(headings)
    writer.writerows(zip(*columns, strict=True))
    return text.getvalue()


def _in_words(column: xr.DataArray, like: xr.DataArray) -> Array:
    cells = map(str, column.values.ravel().tolist())
    words = list(cells if column.dtype.kind in "biuf" else map(as_text, cells))
    labelled = column.copy(data=np.array(words, object).reshape(column.shape))
    return labelled.broadcast_like(like).transpose(*like.dims).values.ravel()
